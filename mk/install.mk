# make install       the libraries, headers, nde, and the files for pkg-config and CMake; make uninstall removes them
# make dist          a source archive of the last commit, in dist/
# make test-install  builds programs against a staged installation; needs cmake
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
INSTALL ?= install

.PHONY: install uninstall has-absolute-folders dist test-install

has-absolute-folders:
	@for folder in "$(BINDIR)" "$(LIBDIR)" "$(INCLUDEDIR)"; do \
	    [ -z "$${folder%%/*}" ] || { echo "Cannot install in $$folder: the path must begin with /"; exit 1; }; \
	done

sed_text = $(subst |,\|,$(subst &,\&,$(1)))
# The ^ anchors the match, where patsubst would split a path at its spaces.
from_prefix = $(call sed_text,$(subst ^/,/,$(subst ^$(PREFIX)/,$${prefix}/,^$(1))))

# $(call fill_in,TEMPLATE,FOLDER) writes straight to the target, so that `sudo make install` leaves nothing in build/.
define fill_in
sed -e 's|@VERSION@|$(VERSION)|; s|@SONAME@|$(SONAME)|; s|@LIBS@|$(LIBS)|; s|@PREFIX@|$(call sed_text,$(PREFIX))|' \
    -e 's|@LIBDIR@|$(call from_prefix,$(LIBDIR))|; s|@INCLUDEDIR@|$(call from_prefix,$(INCLUDEDIR))|' \
    -e 's|@LIB_TO_INCLUDE@|$(call sed_text,$(shell realpath -ms --relative-to="$(LIBDIR)" "$(INCLUDEDIR)"))|' \
    packaging/$(1).in > "$(DESTDIR)$(LIBDIR)/$(2)/$(1)"
chmod 644 "$(DESTDIR)$(LIBDIR)/$(2)/$(1)"
endef

install: has-absolute-folders $(LIBRARY) $(SHARED_FILE) $(CLI)
	$(INSTALL) -d "$(DESTDIR)$(BINDIR)" "$(DESTDIR)$(INCLUDEDIR)/ndengine" "$(DESTDIR)$(LIBDIR)/pkgconfig" \
	    "$(DESTDIR)$(LIBDIR)/cmake/ndengine"
	$(INSTALL) -m 755 $(CLI) "$(DESTDIR)$(BINDIR)"
	$(INSTALL) -m 644 $(PUBLIC_HEADERS) "$(DESTDIR)$(INCLUDEDIR)/ndengine"
	$(INSTALL) -m 644 $(LIBRARY) $(SHARED_FILE) "$(DESTDIR)$(LIBDIR)"
	ln -sf $(notdir $(SHARED_FILE)) "$(DESTDIR)$(LIBDIR)/$(SONAME)"
	ln -sf $(SONAME) "$(DESTDIR)$(LIBDIR)/libndengine.so"
	$(call fill_in,ndengine.pc,pkgconfig)
	$(call fill_in,ndengine-config.cmake,cmake/ndengine)
	$(call fill_in,ndengine-config-version.cmake,cmake/ndengine)

uninstall: has-absolute-folders
	rm -rf "$(DESTDIR)$(INCLUDEDIR)/ndengine" "$(DESTDIR)$(LIBDIR)/cmake/ndengine"
	rm -f "$(DESTDIR)$(BINDIR)/nde" "$(DESTDIR)$(LIBDIR)/pkgconfig/ndengine.pc" \
	    $(foreach file,libndengine.a libndengine.so $(SONAME) $(notdir $(SHARED_FILE)),"$(DESTDIR)$(LIBDIR)/$(file)")

DIST_FOLDER ?= dist
dist:
	@mkdir -p "$(DIST_FOLDER)"
	git archive --prefix=ndengine-$(VERSION)/ --output="$(DIST_FOLDER)/ndengine-$(VERSION).tar.gz" HEAD

test-install: $(LIBRARY) $(SHARED_FILE) $(CLI)
	@MAKE='$(MAKE)' CC='$(CC)' CXX='$(CXX)' tests/install/run.sh $(VERSION)
