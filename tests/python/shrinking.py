"""Makes a failing ONNX graph as small as it can be while it still fails."""

import onnx
from onnx import helper


def names_read_by(node):
    inside = [name for it in node.attribute for each in it.g.node for name in names_read_by(each)]
    return [*node.input, *inside]


def pruned(model):
    """Drops what no output needs."""
    graph = model.graph
    needed = {port.name for port in graph.output}
    for index in reversed(range(len(graph.node))):
        if needed.isdisjoint(graph.node[index].output):
            del graph.node[index]
        else:
            needed.update(names_read_by(graph.node[index]))
    for items in (graph.input, graph.initializer):
        for index in reversed(range(len(items))):
            if items[index].name not in needed:
                del items[index]
    return model


def with_outputs(model, names):
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    del copy.graph.output[:]
    copy.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    return pruned(copy)


def smaller_graphs(model, feed, evaluate):
    """With one value as the only output, without one output, or with a node's results as inputs."""
    outputs = [port.name for port in model.graph.output]
    names = [name for node in model.graph.node for name in node.output]
    for kept in [*([name] for name in names), *([o for o in outputs if o != x] for x in outputs)]:
        if kept and kept != outputs:
            yield with_outputs(model, kept), feed
    values = dict(zip(names, evaluate(with_outputs(model, names), feed), strict=True))
    for index, node in reversed(list(enumerate(model.graph.node))):
        if set(node.output).isdisjoint(outputs):
            cut = with_outputs(model, outputs)
            del cut.graph.node[index]
            for name in node.output:
                element = helper.np_dtype_to_tensor_dtype(values[name].dtype)
                cut.graph.input.append(
                    helper.make_tensor_value_info(name, element, values[name].shape)
                )
            yield pruned(cut), feed | values


def size_of(model):
    return len(model.graph.node), len(model.graph.output)


def shrink(model, feed, fails, evaluate):
    """The smallest graph found that still `fails`. `evaluate` gives a model's right results."""
    for smaller, values in smaller_graphs(model, feed, evaluate):
        inputs = {port.name: values[port.name] for port in smaller.graph.input}
        if size_of(smaller) < size_of(model) and fails(smaller, inputs):
            return shrink(smaller, inputs, fails, evaluate)
    return model, feed
