import pytest

from medcycle.model.training.acceleration import AHEAD, read_ahead


def test_reading_ahead_keeps_the_order_stays_near_and_passes_an_error_on():
    read = []

    def batches():
        for number in range(20):
            read.append(number)
            yield {"x": number}
        raise OSError("the disk is gone")

    ahead = read_ahead(batches())
    for number in range(20):
        assert next(ahead) == {"x": number} and len(read) <= number + 1 + AHEAD
    with pytest.raises(OSError, match="disk is gone"):
        next(ahead)
    assert list(read_ahead(iter([{}, {}]))) == [{}, {}]
