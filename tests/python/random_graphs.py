"""Seeded random ONNX graphs."""

from random_exact import Exact
from random_layers import Layers
from shrinking import pruned


class Generator(Layers, Exact):
    def grow(self):
        def picture():
            return self.input(self.net.weights(*self.picture_shape()))

        starts = [picture] * 5 + [self.quantized] * 3 + [self.whole_numbers] * 2
        start = self.pick(*starts, self.integer_product)
        last = start()
        self.floats = [last]
        for _ in range(self.random.randint(1, 6) if start is picture else self.pick(0, 0, 1, 2)):
            x = self.mostly(last, *self.floats)
            if self.is_workable(x):
                last = self.pick(*self.layers())(x)
                self.floats.append(last)
                self.mostly([], self.outputs).append(last)
        return pruned(self.net.model(*dict.fromkeys([*self.outputs, last])))


def random_graph(seed):
    """A model, and a feed for it. Some axes of its inputs are symbolic."""
    generator = Generator(seed)
    model = generator.grow()
    free = generator.pick([], [], [0], [0], [0, 2, 3], [0, 1, 2, 3])
    for port in model.graph.input:
        for axis, dim in enumerate(port.type.tensor_type.shape.dim):
            if axis in free:
                dim.dim_param = f"{port.name}_{axis}"
    return model, {port.name: generator.feed[port.name] for port in model.graph.input}
