PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install run test browser demo lock

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -c constraints.txt -e '.[dev]'
	touch $@

run: install
	$(BIN)/trajleak

test: install browser
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

# The dashboard's tests drive a real browser.
browser: install
	@if command -v chromium || command -v chromium-browser || command -v google-chrome; then \
		:; \
	elif [ "$$(id -u)" = 0 ] && command -v apt-get; then \
		apt-get update && DEBIAN_FRONTEND=noninteractive \
			apt-get install -y --no-install-recommends chromium fonts-dejavu-core; \
	else \
		$(BIN)/playwright install chromium; \
	fi

# Rebuilds assets/demo. AequilibraE is fetched for its streets alone, and is not installed.
demo: install
	$(BIN)/python -m pip download --no-deps --only-binary :all: --python-version 3.13 \
		--dest build/streets aequilibrae==2.0.0
	$(BIN)/python benchmarks/build_demo.py build/streets/aequilibrae-2.0.0-*.whl

# Needs uv. Moves every pin to the newest release.
lock:
	PATH="$(BIN):$$PATH" uv pip compile pyproject.toml --extra dev --universal --upgrade \
		--python-version 3.15 --no-header --no-annotate --quiet --output-file constraints.txt
