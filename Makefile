# Each target first installs what it needs and is missing. The build itself is CMake's.

FUZZ_SECONDS ?= 1200
MODELS ?= $(HOME)/.cache/whimbrel/models
CONFIGURE = cmake -S . -B build -G Ninja --log-level=WARNING
BUILD = cmake --build build --parallel $(shell nproc)
PYTEST = .venv/bin/python -m pytest -q
BENCH_PYTHON = PYTHONPATH=build/python .venv-bench/bin/python
FIGURES = build/figures
COMPARE = $(BENCH_PYTHON) bench/compare.py --folder $(MODELS)
BRIEFLY = $(COMPARE) --rounds 3 --seconds 0.1

export ORT_DISABLE_TELEMETRY = 1
# Lets the builds that tests make of copies of this tree share its results.
export CCACHE_BASEDIR = $(CURDIR)
export CCACHE_NOHASHDIR = 1

.PHONY: demo build test sanitize fuzz lint wheel models hub-models bench bench-full check-full
.NOTPARALLEL:

demo:
	@scripts/setup.sh build
	$(CONFIGURE)
	$(BUILD) --target whimbrel_cli
	build/bin/whimbrel run examples/demo/shapes.onnx examples/demo/star.jpg \
	  --labels examples/demo/labels.txt

build:
	@scripts/setup.sh build develop
	$(CONFIGURE) -DWHIMBREL_TESTS=ON -DWHIMBREL_PYTHON=ON -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
	  -DPython_EXECUTABLE=$(CURDIR)/.venv/bin/python
	$(BUILD)

test: build
	ctest --test-dir build --output-on-failure
	$(PYTEST)
	@scripts/setup.sh emulate
	scripts/test_emulated.sh

sanitize:
	@scripts/setup.sh build develop clang
	scripts/build_sanitized.sh all whimbrel_fuzz
	UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 \
	  ctest --test-dir build/sanitized --output-on-failure --parallel $(shell nproc)

fuzz: build
	@scripts/setup.sh clang
	scripts/fuzz.sh $(FUZZ_SECONDS) $(FUZZ_TARGETS)

lint: build
	@scripts/setup.sh lint
	scripts/lint.sh

wheel:
	@scripts/setup.sh build develop
	.venv/bin/python -m build --sdist
	.venv/bin/python scripts/build_wheel.py

models:
	@scripts/setup.sh bench
	$(BENCH_PYTHON) bench/export_models.py --folder $(MODELS)
	$(BENCH_PYTHON) bench/quantize_models.py --folder $(MODELS)

hub-models: models
	$(BENCH_PYTHON) bench/export_hub_models.py --folder $(MODELS)/hub

bench: build models
	$(BUILD) --target whimbrel_limits whimbrel_overhead whimbrel_bindings
	mkdir -p $(FIGURES)
	$(COMPARE) --limits build/bin/whimbrel_limits --json $(FIGURES)/1-main.json
	$(BENCH_PYTHON) bench/planning.py --folder $(MODELS)
	build/bin/whimbrel_overhead
	$(BENCH_PYTHON) bench/overhead.py
	$(BENCH_PYTHON) bench/families.py
	$(BENCH_PYTHON) bench/interfaces.py $(MODELS)/mobilenet_v2.onnx
	$(BENCH_PYTHON) bench/bindings.py $(MODELS)/mobilenet_v2.onnx
	$(BENCH_PYTHON) bench/runtime.py --folder $(MODELS)
	$(BENCH_PYTHON) bench/export_signals.py --folder $(MODELS)/signals
	PYTHONPATH=build/python .venv/bin/python bench/signals.py --folder $(MODELS)/signals

# The corpus's models need WHIMBREL_CORPUS.
bench-full: bench hub-models
	$(BENCH_PYTHON) bench/copy_corpus_models.py --folder $(MODELS)/corpus
	$(BENCH_PYTHON) bench/convert_models.py --folder $(MODELS)
	$(BRIEFLY) --batches 16 --json $(FIGURES)/2-batches.json
	$(BRIEFLY) --models minilm --lengths 16,512 --json $(FIGURES)/3-lengths.json
	$(BRIEFLY) --models corpus --json $(FIGURES)/4-corpus.json
	$(BRIEFLY) --models int8 --batches 1,16 --lengths 16,128,512 --json $(FIGURES)/5-int8.json
	$(BRIEFLY) --models hub --json $(FIGURES)/6-hub.json
	$(BRIEFLY) --precision bf16 --json $(FIGURES)/7-bf16.json
	$(BENCH_PYTHON) bench/report.py $(FIGURES)/*.json
	$(BENCH_PYTHON) bench/chart.py $(FIGURES)/*.json -o docs/speed.svg
	$(BRIEFLY) --models main,corpus --threads 1 --engines whimbrel,ncnn,mnn
	$(BENCH_PYTHON) bench/quantize.py --folder $(MODELS)
	$(BENCH_PYTHON) bench/labels.py $(WHIMBREL_CORPUS) --folder $(MODELS)
	$(BENCH_PYTHON) bench/pictures.py $(WHIMBREL_CORPUS)

check-full: test sanitize lint hub-models
	@scripts/setup.sh clang ray
	scripts/test_clang.sh
	$(BENCH_PYTHON) bench/export_models.py --folder $(MODELS)/torchscript --exporter torchscript
	$(BENCH_PYTHON) bench/export_signals.py --folder $(MODELS)/signals
	WHIMBREL_MODELS=$(MODELS) $(PYTEST) -m full
