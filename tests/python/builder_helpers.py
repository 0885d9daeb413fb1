"""Running what a function builds, on each back end."""

import numpy as np
import whimbrel as wb


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def check(recipe, inputs, expected, rtol=1e-5, atol=1e-6):
    """`recipe` is an operator, or a function of `graph.add` and the inputs."""
    for backend, symbolic in [("reference", False), ("cpu", False), ("cpu", True)]:
        graph = wb.Graph()
        values = []
        for i, array in enumerate(inputs):
            shape = ("n", *array.shape[1:]) if symbolic and i == 0 else array.shape
            values.append(graph.add_input(f"x{i}", wb.Type(array.dtype, shape)))
        is_op = isinstance(recipe, wb.Op)
        graph.add_output("y", graph.add(recipe, *values) if is_op else recipe(graph.add, *values))
        model = wb.compile(graph, backends=[backend])
        actual = model.run({f"x{i}": array for i, array in enumerate(inputs)})["y"]
        assert actual.shape == np.shape(expected)
        np.testing.assert_allclose(actual, expected, rtol=rtol, atol=atol)
