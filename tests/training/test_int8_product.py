import numpy as np

from avowal_training.belief.int8_product import compile_int8_product


def test_each_row_is_accurate_at_its_own_scale():
    rng = np.random.default_rng(0)
    matrix = rng.standard_normal((64, 48), np.float32)
    rows = rng.standard_normal((4, 64), np.float32) * np.float32([[1e3], [1], [1e-8], [0]])
    multiply, expected = compile_int8_product(matrix, 1), rows @ matrix
    assert (np.abs(multiply(rows) - expected).max(axis=1) <= 0.04 * np.abs(expected).max(axis=1)).all()
    np.testing.assert_array_equal(multiply(rows[1:2]), multiply(rows)[1:2])


def test_extreme_values_do_not_saturate():
    ones = np.ones((64, 64), np.float32)
    np.testing.assert_allclose(compile_int8_product(ones, 1)(ones), 64, rtol=1e-5)
