from trajleak.core.study.analysis.experiments import build_paper_plan, select_default_dim
from trajleak.core.study.keys import AttackKey, Pair


def test_default_dim_is_the_nearest_to_128():
    assert select_default_dim([16, 256, 64]) == 64
    assert select_default_dim([]) == 128


def test_plan_builds_the_default_dim_first_and_runs_the_sweep_only_there():
    plan = build_paper_plan([Pair("t2vec", 64), Pair("t2vec", 128)])
    assert list(plan) == [Pair("t2vec", 128), Pair("t2vec", 64)]
    assert plan[Pair("t2vec", 64)] == [AttackKey("ara1"), AttackKey("nearest")]
    attack_keys = plan[Pair("t2vec", 128)]
    assert len(attack_keys) == len(set(attack_keys))
    ara2_keys = [key for key in attack_keys if key.method == "ara2"]
    assert {key.queries for key in ara2_keys} == {10, 100, 1000}
    assert [key.draw for key in ara2_keys if key.queries == 100] == [0, 1, 2, 3, 4]
