import json
from pathlib import Path

import pytest

from xaigate.config.files import available
from xaigate.errors import BadInput
from xaigate.release.gate.policy import Policy, load_policy


@pytest.mark.parametrize("name", available("conf/gate"))
def test_a_policy_survives_json(name):
    policy, _ = load_policy({"gate": name})
    restored = Policy.from_json(json.loads(json.dumps(policy.to_json())))
    assert restored == policy and restored.digest == policy.digest
    assert restored.build_explainer() == policy.build_explainer()


def test_a_file_lies_over_the_default_and_overrides_over_both(project):
    Path("ours.yaml").write_text("accuracy_floor: 0.9\nimages: 20\nclass_floors: {a.b: 0.95}\n")
    policy, rest = load_policy({"gate": "ours.yaml", "gate.images": "40", "gate.explainer.samples": "99", "seed": "3"})
    assert (policy.accuracy_floor, policy.images, policy.sensitivity_floor) == (0.9, 40, 0.6)
    assert policy.class_floors == {"a.b": 0.95}
    assert (policy.build_explainer().samples, policy.build_explainer().fill) == (99, "blur")
    assert rest == {"seed": "3"}


def test_another_explainer_does_not_inherit_limes_options():
    policy, _ = load_policy({"gate.explainer": "shap", "gate.explainer.max_evals": "200"})
    assert policy.build_explainer().max_evals == 200


def test_every_change_changes_the_digest():
    changes = [{}, {"gate.waive": "sanity"}, {"gate.explainer.samples": "501"}, {"gate.lift_floor": "1.1"}]
    policies = [load_policy(change)[0] for change in changes]
    more = policies[0].with_more_evidence()
    assert len({policy.digest for policy in [*policies, more]}) == 5
    assert (more.images, more.accuracy_floor) == (2 * policies[0].images, policies[0].accuracy_floor)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"gate": "no_mask"}, "Did you mean 'no_masks'"),
        ({"gate.acuracy_floor": "0.9"}, "Did you mean 'gate.accuracy_floor'"),
        ({"gate.accuracy_floor": "90"}, "below 1"),
        ({"gate.accuracy_floor": "nan"}, "below 1"),
        ({"gate.lift_floor": "nan"}, "at least 1"),
        ({"gate.images": "many"}, "gate.images"),
        ({"gate.waive": ["localization"]}, "Did you mean 'localisation'"),
        ({"gate.waive": ["onnx_parity"]}, "cannot be waived"),
        ({"gate.explainer.sample": "10"}, "explainer.samples"),
        ({"explainer": "shap"}, "gate.explainer"),
        ({"gate.explainer": "abele"}, "does not say which regions speak for a class"),
        ({"gate.explainer": "refined_lime"}, "erases the weight outside the organ"),
    ],
)
def test_bad_settings_are_refused_by_name(overrides, message):
    with pytest.raises(BadInput, match=message):
        load_policy(overrides)[0].build_explainer()


def test_a_stored_policy_calls_nothing_but_an_explainer(tmp_path):
    stored = load_policy({})[0].to_json()
    stored["explainer"] |= {"path": "os.makedirs", "options": {"name": str(tmp_path / "made")}}
    with pytest.raises(BadInput, match="not an explainer"):
        Policy.from_json(stored).build_explainer()
    assert not (tmp_path / "made").exists()
