# make shared  libndengine.so, from the static library's objects
version_part = $(shell sed -n 's/^.define NDE_VERSION_$(1) //p' include/ndengine/version.h)
VERSION := $(call version_part,MAJOR).$(call version_part,MINOR).$(call version_part,PATCH)

# The number does not follow the version, because no release breaks the interface.
SONAME := libndengine.so.0
SHARED_FILE := $(BUILD)/libndengine.so.$(VERSION)
SHARED_LIBRARY := $(BUILD)/libndengine.so
PUBLIC_HEADERS := $(wildcard include/ndengine/*.h)
EXPORTS := $(BUILD)/exports.map
# A sanitizer's runtime may come with the program.
NO_UNDEFINED := $(if $(SANITIZE),,-z defs)

.PHONY: shared
shared: $(SHARED_LIBRARY)
all: shared

# Once comments and macros are gone, a name that touches a parenthesis is a function's.
$(EXPORTS): $(PUBLIC_HEADERS) | $(AFTER_DEPS)
	@mkdir -p $(@D)
	$(call step,GEN)$(CC) $(LANGUAGE) -E -P $(PUBLIC_HEADERS:%=-include %) -x c /dev/null -o $@.i
	@{ echo '{ global:'; grep -o '\bnde_\w*(' $@.i | tr '(' ';' | sort -u; echo 'local: *; };'; } > $@

# The library's calls of its own functions stay its own, even beside another copy.
$(SHARED_FILE): $(OBJECTS) $(EXPORTS)
	$(call step,LINK)$(LINK) -shared -Wl,-soname,$(SONAME),--version-script,$(EXPORTS),-Bsymbolic-functions,--as-needed \
	    $(NO_UNDEFINED) $(OBJECTS) $(LIBS) -o $@

$(SHARED_LIBRARY): $(SHARED_FILE)
	@ln -sf $(<F) $(@D)/$(SONAME)
	@ln -sf $(SONAME) $@
