PYTHON ?= python3
VENV ?= .venv
# An editable build calls ninja on import, so the environment's own must come first.
export PATH := $(abspath $(VENV))/bin:$(PATH)

.PHONY: demo test lint bench docs sanitize clean

demo: $(VENV)/.installed
	@python examples/eight_schools.py build/demo
	priorbounds build/demo/eight_schools_*.csv -k 2

test: $(VENV)/.installed $(VENV)/.group-test
	python -m pytest -q -n auto --maxprocesses 4 $(ARGS)

lint: $(VENV)/.installed $(VENV)/.group-lint
	python -m pip install -q "scipy-stubs==$$(python -c 'import scipy; print(scipy.__version__)').*"
	ruff check .
	ruff format --check .
	cython-lint src/priorbounds/_core/*.pyx src/priorbounds/_core/*.pxd
	mypy --strict src

bench: $(VENV)/.installed $(VENV)/.group-bench
	python -m pytest -q bench $(ARGS)

docs: $(VENV)/.installed $(VENV)/.group-docs
	sphinx-build -q -W --keep-going docs build/docs

# The tests, against a core built with AddressSanitizer and UBSan. It needs GCC.
sanitize: $(VENV)/.installed $(VENV)/.group-test
	python -m pip install -q --no-build-isolation --no-deps --upgrade --target build/sanitized . \
	  -Csetup-args=-Db_sanitize=address,undefined -Csetup-args=-Db_lundef=false \
	  -Csetup-args=-Dc_args=-fno-sanitize-recover=all -Csetup-args=-Doptimization=1
	LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)" \
	  ASAN_OPTIONS=detect_leaks=0 MESONPY_EDITABLE_SKIP="$$(echo $(CURDIR)/build/cp*)" \
	  PYTHONPATH=$(CURDIR)/build/sanitized python -m pytest -q --capture=sys tests $(ARGS)

clean:
	rm -rf build $(VENV)

$(VENV)/.created:
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install -q "pip>=25.1"
	@touch $@

$(VENV)/.group-%: pyproject.toml $(VENV)/.created
	$(VENV)/bin/python -m pip install -q --group $*
	@touch $@

.PRECIOUS: $(VENV)/.group-%

# Without build isolation, or the editable build would look for tools that pip has removed.
$(VENV)/.installed: $(VENV)/.group-build
	$(VENV)/bin/python -m pip install -q --no-build-isolation -e .
	@touch $@
