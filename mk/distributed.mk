# make test-distributed       collectives and training on 1, 2 and 3 ranks, and the ways in which a job ends
# make test-distributed-cuda  two ranks on the stand-ins for the driver and NCCL; needs the toolkit's and NCCL's headers
# make bench-distributed      training on two ranks beside one, and all-reduce beside plain MPI
MPIRUN ?= mpirun

DISTRIBUTED := $(BUILD)/tests/distributed
DISTRIBUTED_TESTS := $(addprefix $(DISTRIBUTED)/,test_collectives test_training scenarios)
NCCL_STANDIN := $(BUILD)/tests/cuda/libnccl_standin.so
NCCL_HEADER := $(wildcard $(CUDA_HOME)/include/nccl.h /usr/include/nccl.h)

$(DISTRIBUTED)/scenarios: %: %.o $(LIBRARY)
	$(call step,LINK)$(LINK) $(FAST_LINKER) -Wl,--wrap=malloc $^ $(LIBS) -o $@

$(NCCL_STANDIN): tests/cuda/nccl_standin/nccl.c $(STANDIN)
	$(call step,CC,$<)$(CC) $(LANGUAGE) $(WARNINGS) $(CFLAGS) -isystem $(CUDA_HOME)/include -fPIC -shared $^ \
	    -Wl,-rpath,'$$ORIGIN' -o $@

.PHONY: test-distributed test-distributed-cuda bench-distributed
test-distributed: $(DISTRIBUTED_TESTS)
	@MPIRUN='$(MPIRUN)' tests/distributed/run.sh host $(DISTRIBUTED)

test-distributed-cuda: $(if $(NCCL_HEADER),$(DISTRIBUTED_TESTS) $(NCCL_STANDIN))
ifeq ($(NCCL_HEADER),)
	@echo "SKIPPED test-distributed-cuda: there is no nccl.h"
else
	@MPIRUN='$(MPIRUN)' $(ON_STAND_IN) NDE_CUDA_NCCL=$(abspath $(NCCL_STANDIN)) tests/distributed/run.sh gpu $(DISTRIBUTED)
endif

bench-distributed: bench-package
	@$(BENCH_PYTHON) bench/distributed.py --mpirun '$(MPIRUN)'
