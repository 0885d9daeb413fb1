"""TFLite's recurrent layers, against LiteRT's reference kernels, over several runs."""

import itertools

import numpy as np
import pytest
import whimbrel as wb
from tflite_helpers import (
    BACKENDS,
    Activation,
    Net,
    assert_close,
    check,
    element_type,
    litert,
    options,
    pack,
    random,
    refusal,
    unpack,
    whimbrel,
)

BATCH, STEPS, DEPTH = 2, 3, 10
FLAGS = list(itertools.product([False, True], repeat=4))


class Layers(Net):
    """Makes random parameters in one of the forms "float", "hybrid" and "integer"."""

    def __init__(self, form):
        super().__init__()
        self.form, self.generator = form, np.random.default_rng(0)

    def real(self, *shape, size=0.5):
        return self.constant(self.generator.uniform(-size, size, shape).astype("f4"))

    def whole(self, dtype, shape, scale, most=None):
        most = most or np.iinfo(dtype).max
        numbers = self.generator.integers(-most, most, shape).astype(dtype)
        return self.constant(numbers, scale * self.generator.uniform(0.7, 1.3))

    def matrix(self, *shape):
        return self.real(*shape) if self.form == "float" else self.whole("i1", shape, 0.004)

    def bias(self, count):
        return self.whole("i4", count, 1e-4, 9999) if self.form == "integer" else self.real(count)

    def activations(self, shape=(), scale=0.007, zero_point=-5, dtype="int8", **fields):
        if self.form != "integer":
            return self.tensor("float32", shape, **fields)
        return self.tensor(dtype, shape, scale, zero_point, **fields)

    def data(self, *shape):
        self.graph.inputs.append(self.activations(shape, 0.01, 11))
        return self.graph.inputs[-1]

    def state(self, *shape, **quantization):
        return self.activations(shape, isVariable=True, **quantization)

    def lstm(self, cells, coupled=False, peepholes=False, outputs=None, depth=DEPTH):
        """The 17 parameters of a direction."""

        def gates(make, count=4):
            return [None if coupled and gate == 0 else make() for gate in range(count)]

        def peephole():
            return self.whole("i2", cells, 2e-5) if self.form == "integer" else self.matrix(cells)

        return [
            *gates(lambda: self.matrix(cells, depth)),
            *gates(lambda: self.matrix(cells, outputs or cells)),
            *gates(peephole if peepholes else lambda: None, 3),
            *gates(lambda: self.bias(cells)),
            *([self.matrix(outputs, cells), self.bias(outputs)] if outputs else [None, None]),
        ]

    def lstm_states(self, cells, outputs=None, bits=4):
        memory = self.state(BATCH, cells, scale=2.0 ** (bits - 15), zero_point=0, dtype="int16")
        return [self.state(BATCH, outputs or cells), memory]

    def check(self, *outputs, **closeness):
        def draw(tensor):
            if self.form == "integer":
                return self.generator.integers(-128, 128, tensor.shape).astype("i1")
            return self.generator.uniform(-1, 1.5, tensor.shape).astype("f4")

        runs = [[draw(self.graph.tensors[i]) for i in self.graph.inputs] for _ in range(4)]
        results = check(self.model(*outputs), *runs, **closeness)
        assert all(len(np.unique(result)) > 3 for result in results)


def one_way(form, name, shape, flags, cells=20, bits=4, **settings):
    coupled, peepholes, norm, projects = flags
    # LiteRT's integer peepholes take the state's width for the memory's.
    outputs = projects and (cells if form == "integer" and peepholes else 9)
    net = Layers(form)
    inputs = [net.data(*shape), *net.lstm(cells, coupled, peepholes, outputs)]
    inputs += net.lstm_states(cells, outputs, bits)
    for gate in range(4):
        scales = net.whole("i2", cells, 4e-5) if form == "integer" else net.real(cells, size=1.5)
        inputs.append(scales if norm and (gate > 0 or not coupled) else None)
    inner = [net.tensor("int16", [0], 3e-4 + gate * 1e-4) for gate in range(4)]
    inner.append(net.tensor("int8", [0], *((0.008, 7) if projects else (0.007, -5))))
    kind = "LSTM" if name == "LSTM" else "UnidirectionalSequenceLSTM"
    table = options(kind, **({"fusedActivationFunction": Activation.TANH} | settings))
    return net, net.op(name, inputs, net.activations(), table, inner if form == "integer" else None)


@pytest.mark.parametrize("flags", FLAGS)
@pytest.mark.parametrize("form", ["float", "hybrid", "integer"])
def test_lstm_in_every_form(form, flags):
    clips = {"cellClip": 0.6, "projClip": 0.4} if sum(flags) % 2 else {}
    settings = clips | {"asymmetricQuantizeInputs": flags[0] != flags[1]}
    # A state that is clipped at both ends has its zero point on a tie, which may fall either way.
    has_ties = form == "hybrid" and clips and flags[3] and settings["asymmetricQuantizeInputs"]
    tolerance = 0.01 if has_ties else 1e-5
    net, y = one_way(form, "LSTM", (BATCH, DEPTH), flags, **settings)
    net.check(y, tolerance=tolerance)
    for major, shape in [(True, (STEPS, BATCH, DEPTH)), (False, (BATCH, STEPS, DEPTH))]:
        name = "UNIDIRECTIONAL_SEQUENCE_LSTM"
        net, y = one_way(form, name, shape, flags, cells=37, timeMajor=major, **settings)
        net.check(y, tolerance=tolerance)


@pytest.mark.parametrize("bits", range(7))
def test_each_scale_of_the_memory(bits):
    shape = (50, BATCH, DEPTH)
    name = "UNIDIRECTIONAL_SEQUENCE_LSTM"
    net, y = one_way("integer", name, shape, FLAGS[0], cells=64, bits=bits, timeMajor=True)
    net.check(y)


def float_twin(model):
    """The same file with the real numbers that its integers stand for."""
    file = unpack(model)
    for tensor in file.subgraphs[0].tensors:
        buffer = file.buffers[tensor.buffer]
        if buffer.data is not None:
            whole = buffer.data.view({2: "i4", 7: "i2", 9: "i1"}[tensor.type])
            buffer.data = np.float32(whole * tensor.quantization.scale).view("u1")
        tensor.type, tensor.quantization = 0, None
    return pack(file)


@pytest.mark.parametrize("flags", [FLAGS[0], FLAGS[7], FLAGS[10]])
@pytest.mark.parametrize(("dtype", "finer"), [("i1", 1), ("i2", 256)])
def test_integer_lstm_without_inner_scales_follows_the_float_one(dtype, finer, flags):
    name, shape = "UNIDIRECTIONAL_SEQUENCE_LSTM", (BATCH, STEPS, DEPTH)
    net, y = one_way("integer", name, shape, flags, projClip=0.8)
    op = net.graph.operators[0]
    op.intermediates = None
    for tensor in (net.graph.tensors[i] for i in (op.inputs[0], op.inputs[18], y)):
        tensor.type = element_type(dtype)
        tensor.quantization.scale /= finer
        tensor.quantization.zeroPoint *= 0
    model = net.model(y)
    for backend in BACKENDS:
        ours, theirs = whimbrel(model, backend), litert(float_twin(model))
        # The second run starts from a state that has been rounded.
        for seed, steps in enumerate([1, 4 * finer**0.5]):
            x = random(dtype, shape, seed)
            expected = theirs([np.float32(x * (0.01 / finer))])[0] / (0.007 / finer)
            limits = np.iinfo(dtype)
            expected = expected.round().clip(limits.min, limits.max).astype(dtype)
            assert_close(ours([x])[0], expected, steps)


@pytest.mark.parametrize("activation", ["RELU", "RELU6", "RELU_N1_TO_1"])
def test_other_activations(activation):
    code = getattr(Activation, activation)
    net, y = one_way("float", "LSTM", (BATCH, DEPTH), FLAGS[0], fusedActivationFunction=code)
    net.check(y)


def test_an_activation_that_the_format_lacks_is_refused():
    net, y = one_way("float", "LSTM", (BATCH, DEPTH), FLAGS[0], fusedActivationFunction=6)
    assert "the fused activation 6" in str(refusal(net.model(y)))


@pytest.mark.parametrize("form", ["float", "integer"])
def test_basic_lstm(form):
    net, cells = Layers(form), 12
    if form == "float":
        kinds = [("float32", None, 0)] * 3
        parameters = [net.real(4 * cells, DEPTH + cells), net.real(4 * cells)]
        arrays = [net.generator.uniform(-1, 1, (BATCH, n)).astype("f4") for n in (DEPTH, 12, 12)]
    else:
        kinds = [("uint8", 1 / 128, 128)] * 2 + [("int16", 1 / 2048, 0)]
        draw = net.generator.integers
        parameters = [
            net.constant(draw(0, 256, (4 * cells, DEPTH + cells), "u1"), 0.02, 120),
            net.constant(draw(-9999, 9999, 4 * cells, "i4"), 0.02 / 128),
        ]
        arrays = [draw(0, 256, (BATCH, n), "u1") for n in (DEPTH, cells)]
        arrays.append(draw(-4000, 4000, (BATCH, cells), "i2"))
    x, state, memory = (
        net.input(kind[0], array.shape, *kind[1:])
        for kind, array in zip(kinds, arrays, strict=True)
    )
    outputs = [net.tensor(kind[0], (), *kind[1:]) for kind in kinds[1:] * 2]
    table = options("LSTM", fusedActivationFunction=Activation.TANH, kernelType=1)
    net.op("LSTM", [x, state, *parameters, memory], outputs, table)
    check(net.model(*outputs[:2]), arrays, steps=1)


def both_ways(net, name, kind, inputs, major, merged, **settings):
    outputs = [net.tensor() for _ in range(1 if merged else 2)]
    settings |= {"timeMajor": major, "mergeOutputs": merged}
    table = options(kind, fusedActivationFunction=Activation.TANH, **settings)
    net.check(*net.op(name, inputs, outputs, table))


FORMS = [("float", None), ("float", "stacked"), ("float", "apart"), ("hybrid", None)]
# LiteRT reads memory that it has not set if it merges the outputs of a batch-major LSTM.
WAYS = [(*form, major, major) for form in FORMS for major in (True, False)]


@pytest.mark.parametrize(("form", "auxiliary", "major", "merged"), WAYS)
def test_bidirectional_lstm(form, auxiliary, major, merged):
    net, shape = Layers(form), (STEPS, BATCH) if major else (BATCH, STEPS)
    inputs = [
        net.data(*shape, DEPTH),
        *net.lstm(8, peepholes=True, outputs=5),
        *net.lstm(8, outputs=5),
    ]
    inputs += [*net.lstm_states(8, 5), *net.lstm_states(8, 5)]
    inputs.append(net.data(*shape, DEPTH) if auxiliary else None)
    inputs += [net.matrix(8, DEPTH) if auxiliary == "stacked" else None for _ in range(8)]
    name, kind = "BIDIRECTIONAL_SEQUENCE_LSTM", "BidirectionalSequenceLSTM"
    both_ways(net, name, kind, inputs, major, merged, cellClip=0.8)


def rnn(net, units):
    return [
        net.matrix(units, DEPTH),
        net.matrix(units, units),
        net.real(units),
        net.state(BATCH, units),
    ]


# In the other two, LiteRT disagrees with its own result for the other order of the axes.
@pytest.mark.parametrize(
    ("form", "auxiliary", "major", "merged"),
    [way for way in WAYS if way[:3] not in [("hybrid", None, True), ("float", "apart", False)]],
)
def test_bidirectional_rnn(form, auxiliary, major, merged):
    net, shape = Layers(form), (STEPS, BATCH) if major else (BATCH, STEPS)
    inputs = [net.data(*shape, DEPTH), *rnn(net, 7), *rnn(net, 7)]
    inputs.append(net.data(*shape, DEPTH) if auxiliary else None)
    inputs += [net.matrix(7, DEPTH) if auxiliary == "stacked" else None for _ in range(2)]
    both_ways(net, "BIDIRECTIONAL_SEQUENCE_RNN", "BidirectionalSequenceRNN", inputs, major, merged)


@pytest.mark.parametrize("form", ["float", "hybrid"])
@pytest.mark.parametrize("major", [None, True, False])
def test_rnn(form, major):
    net = Layers(form)
    if major is None:
        name, shape = "RNN", (BATCH,)
        table = options("RNN", fusedActivationFunction=Activation.RELU)
    else:
        name, shape = "UNIDIRECTIONAL_SEQUENCE_RNN", (STEPS, BATCH) if major else (BATCH, STEPS)
        table = options("SequenceRNN", timeMajor=major, asymmetricQuantizeInputs=major)
    net.check(net.op(name, [net.data(*shape, DEPTH), *rnn(net, 7)], options=table))


@pytest.mark.parametrize("form", ["float", "hybrid", "integer"])
@pytest.mark.parametrize(("rank", "memory"), [(1, 3), (2, 5), (3, 1)])
def test_svdf(form, rank, memory):
    net, filters = Layers(form), 6 * rank
    shape = (filters, memory)
    inputs = [
        net.data(BATCH, DEPTH),
        net.matrix(filters, DEPTH),
        net.whole("i2", shape, 1e-5) if form == "integer" else net.matrix(*shape),
        net.bias(6) if rank > 1 else None,
        net.state(BATCH, filters * memory, scale=5e-4, zero_point=0, dtype="int16"),
    ]
    table = options("SVDF", rank=rank, fusedActivationFunction=Activation.RELU)
    table.asymmetricQuantizeInputs = rank == 2
    y = net.op("SVDF", inputs, net.activations(), table)
    net.check(y)
    if form == "integer":
        table.fusedActivationFunction = Activation.TANH
        assert "other than RELU" in str(refusal(net.model(y)))
    net.graph.operators[0].inputs[1] = -1
    assert "input 1 is missing" in str(refusal(net.model(y)))


def test_an_integer_svdf_has_the_bits_of_litert_in_its_state():
    """With so many filters, a factor that is rounded to f32 shows."""
    net, filters = Layers("integer"), 2000
    state = net.state(BATCH, filters, scale=1.1e-5, zero_point=0, dtype="int16")
    weights = net.whole("i1", (filters, DEPTH), 1e-3), net.whole("i2", (filters, 1), 1e-5)
    table = options("SVDF", rank=1, fusedActivationFunction=Activation.RELU)
    y = net.op("SVDF", [net.data(BATCH, DEPTH), *weights, None, state], net.activations(), table)
    net.check(y, state)


def test_state_belongs_to_a_context():
    net, y = one_way("float", "LSTM", (BATCH, DEPTH), FLAGS[0])
    model = wb.load(net.model(y))
    inputs = {model.inputs[0].name: np.ones((BATCH, DEPTH), "f4")}
    context = model.context()
    first, second, fresh = (
        next(iter(each.run(inputs).values())) for each in (context, context, model.context())
    )
    assert np.array_equal(first, fresh) and not np.allclose(first, second)
    with pytest.raises(wb.Error, match="context"):
        model.run(inputs)


@pytest.mark.parametrize("source", ["input", "operator"])
def test_a_variable_that_each_run_writes_is_no_state(source):
    """Converters mark whatever feeds a layer's state as a variable."""
    net = Layers("float")
    x, first, state = net.data(-1, DEPTH), net.data(-1, 7), net.state(-1, 7)
    if source == "input":
        net.graph.inputs[1] = state
    else:
        net.op("NEG", [first], state)
    table = options("RNN", fusedActivationFunction=Activation.TANH)
    y = net.op("RNN", [x, *rnn(net, 7)[:3], state], options=table)
    model = net.model(y, net.op("NEG", [state]))
    runs = [[random("f4", (batch, n), n) for n in (DEPTH, 7)] for batch in (1, 3, 3)]
    expected = check(model, *runs)
    loaded = wb.load(model)
    inputs = {port.name: array for port, array in zip(loaded.inputs, runs[-1], strict=True)}
    assert_close(next(iter(loaded.run(inputs).values())), expected[0])


@pytest.mark.parametrize("form", ["float", "hybrid", "integer"])
@pytest.mark.parametrize("missing", [2, 4, 6, 10, 13, 18, 19, 22])
def test_an_lstm_that_lacks_a_part_is_refused(form, missing):
    net, y = one_way(form, "LSTM", (BATCH, DEPTH), (False, True, True, True))
    net.graph.operators[0].inputs[missing] = -1
    assert f"input {missing} is missing" in str(refusal(net.model(y)))


@pytest.mark.parametrize(
    ("name", "shape", "dtype", "closeness"),
    [
        ("mnist_lstm_f32", (1, 28, 28), "f4", {"tolerance": 1e-4}),
        ("mnist_lstm_int8", (1, 28, 28), "i1", {"steps": 1}),
        ("dtln_fused_lstm_int8", (1, 1, 257), "i1", {"steps": 1}),
    ],
)
def test_corpus_models_over_many_steps(corpus, name, shape, dtype, closeness):
    data = np.random.default_rng(0).random((100, *shape)) ** 4
    data = (data if dtype == "f4" else data * 255 - 128).astype(dtype)
    check((corpus / f"tflite/{name}.tflite").read_bytes(), *([x] for x in data), **closeness)
