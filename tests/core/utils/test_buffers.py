import numpy as np

from trajleak.core.utils.buffers import GrowableArray


def test_values_are_flattened_cast_and_popped_once():
    array = GrowableArray(np.float32)
    array.append_values(np.array([[1, 2], [3, 4]]))
    array.append_values(np.array([5.5]))
    assert len(array) == 5
    values = array.pop_array()
    assert values.tolist() == [1, 2, 3, 4, 5.5]
    assert values.dtype == np.float32
    assert len(array) == 0
