import pytest

from medcycle.errors import InputError
from medcycle.results import store
from medcycle.results.recorded.readers import Server


def test_a_servers_password_stays_out_of_an_error():
    class Away:
        def get_experiment_by_name(self, name):
            raise OSError("API request to http://ann:secret@tracking.invalid/api failed")

    with pytest.raises(InputError, match=r"http://ann:\*\*\*@tracking"):
        Server(Away()).runs(store.KIND, "sweep")
