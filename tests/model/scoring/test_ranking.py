from hypothesis import given
from hypothesis import strategies as st

from medcycle.model.scoring.ranking import Ranking

GIBBERISH = {"findings_lift": 0.3, "broken_share": 0.5}
CLUMSY = {"findings_lift": 0.2, "prior_share": 0.1}
READABLE = {"findings_lift": 0.1, "broken_share": 0.02, "prior_share": 0.02}


def test_readable_trials_come_first_and_then_the_least_unreadable():
    trials = [CLUMSY, READABLE, GIBBERISH]
    assert max(trials, key=Ranking(["findings_lift"]).key) is GIBBERISH
    ranking = Ranking(["findings_lift"], defect_limit=0.02)
    assert sorted(trials, key=ranking.key) == [GIBBERISH, CLUMSY, READABLE]
    assert list(ranking.fronts(trials, dict)) == [[READABLE], [CLUMSY], [GIBBERISH]]


SCORES = st.fixed_dictionaries(
    dict.fromkeys(["a", "b", "broken_share"], st.sampled_from([0, 0.5, 1]))
)


@given(st.lists(SCORES, min_size=1, max_size=8))
def test_the_front_is_that_of_the_most_readable_trials_alone(trials):
    least = min(trial["broken_share"] for trial in trials)
    readable = [trial for trial in trials if trial["broken_share"] == least]
    front = next(Ranking(["a", "b"], defect_limit=0).fronts(trials, dict))
    assert front == next(Ranking(["a", "b"]).fronts(readable, dict))
