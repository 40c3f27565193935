PACKAGES := gcc g++ libc6-dev pkg-config libopenblas-pthread-dev libdlpack-dev check python3 python3-venv $(EXTRA_PACKAGES)
PACKAGES += libjansson-dev libzip-dev
PACKAGES += nanopb libnanopb-dev libonnx-dev
PACKAGES += python3-dev
# Only to run the tests of several ranks.
PACKAGES += openmpi-bin
PACKAGES += libpcre2-dev libunistring-dev zlib1g-dev libjpeg-dev libexif-dev
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

# Under make -j, nothing may compile before the packages are there.
AFTER_DEPS := $(filter deps,$(MAKECMDGOALS))

deps:
	@if [ "$$(dpkg-query -W -f '$${db:Status-Status}\n' $(PACKAGES) 2>&1 | sort -u)" = installed ]; then \
	    echo "The system packages are installed."; \
	else \
	    $(SUDO) apt-get update && \
	    $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $(PACKAGES); \
	fi
