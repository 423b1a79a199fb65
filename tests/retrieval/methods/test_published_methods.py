import pickle
from functools import cache

import numpy as np
import pytest

from retrieval.evaluation.reports import finding_report
from retrieval.methods import DEFAULT, NAMES, dynamic, method_named
from retrieval.references import References
from retrieval.trials import leave_one_out, sample_rows
from testbed.labelled_sets import IRMA

PUBLISHED = [name for name in NAMES if name != DEFAULT]
KINDS = ("ribs", "shaft", "skull")
LABELS = list(KINDS) * 5


def picture_of(kind, seed):
    random = np.random.default_rng(seed)
    y, x = np.indices((80, 64)) + random.uniform(-1, 1, (2, 1, 1))
    shape = {"ribs": np.sin(y / 3) > 0, "shaft": np.abs(x - 32) < 8, "skull": np.hypot(y - 40, x - 32) < 25}[kind]
    return (200 * shape + random.integers(0, 30, shape.shape)).astype(np.uint8)


@cache
def features_for(descriptor):
    """Through bytes and back, as they come from the database."""
    pictures = [picture_of(kind, seed) for seed, kind in enumerate(LABELS)]
    return descriptor.from_bytes([descriptor.to_bytes(descriptor.describe(picture)) for picture in pictures])


def ready(name, allowed=None):
    method = method_named(name)
    references = References.in_memory(method, features_for(method.descriptor), LABELS)
    return references, method.trained(references, np.ones(len(LABELS), bool) if allowed is None else allowed)


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_new_image_gets_its_label_and_ten_real_neighbours(name):
    references, model = ready(name)
    model = pickle.loads(pickle.dumps(model))
    for kind in KINDS:
        ranking = references.rank(model.descriptor.describe(picture_of(kind, 99)), method=model)
        assert next(iter(ranking.scores)) == LABELS[ranking.ids[0]] == kind
        assert len(set(ranking.ids)) == 10
        assert ranking.distances == sorted(ranking.distances)


@pytest.mark.parametrize("name", PUBLISHED)
def test_nothing_is_told_of_references_that_are_not_allowed(name):
    references, model = ready(name)
    ranking = references.rank(references.features_of([0])[0], references.labelled("ribs".__ne__), method=model)
    assert {LABELS[image] for image in ranking.ids} == {"shaft", "skull"}
    assert ranking.scores
    assert "ribs" not in ranking.scores


@pytest.mark.parametrize("name", PUBLISHED)
@pytest.mark.parametrize("rows", [[0], [0, 1], [0, 3]], ids=["one image", "two images", "one class"])
def test_very_few_references_are_enough(name, rows):
    allowed = np.isin(np.arange(len(LABELS)), rows)
    references, model = ready(name, allowed)
    ranking = references.rank(references.features_of([6])[0], allowed, method=model)
    assert (sorted(ranking.ids), next(iter(ranking.scores))) == (rows, "ribs")
    assert np.isfinite(ranking.distances).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", PUBLISHED)
def test_blank_and_tiny_pictures_have_finite_distances(name):
    method = method_named(name)
    pictures = [np.zeros((1, 1)), np.full((512, 300), 255), np.arange(200)[None], np.eye(2) * 255]
    features = np.array([method.descriptor.describe(picture.astype(np.uint8)) for picture in pictures])
    assert (features.shape, features.dtype) == ((4, method.descriptor.length), method.descriptor.dtype)
    for count in (2, 4):
        references = References.in_memory(method, features[:count], ["", "body", "", "body"][:count])
        model = method.trained(references, np.ones(count, bool))
        for query in features:
            ranking = references.rank(query, method=model)
            assert np.isfinite([*ranking.distances, *ranking.scores.values()]).all()


@pytest.mark.parametrize("name", ["subwindows", "dynamic"])
def test_a_label_newer_than_the_model_can_be_a_neighbour(name):
    references, model = ready(name, np.array(LABELS) != "skull")
    assert references.rank(references.features_of([2])[0], method=model).ids[0] == 2


@pytest.mark.parametrize("name", ["subwindows", "dynamic"])
def test_an_untrained_method_says_so(name):
    references, _ = ready(name)
    with pytest.raises(RuntimeError, match="must be trained"):
        references.rank(references.features_of([0])[0])


def test_preselection_warps_only_the_rigidly_nearest():
    references, _ = ready("idm")
    query = references.features_of([0])[0]
    rigid = references.rank(query, k=3, method=method_named("euclid")).ids
    ranking = references.rank(query, k=3, method=method_named("idm:preselect=3"))
    assert (set(ranking.ids), list(ranking.scores)) == (set(rigid), ["ribs"])
    assert len(references.rank(query, k=3).scores) > 1
    assert len(references.rank(query, method=method_named("idm:preselect=1")).ids) == 10


def test_each_image_is_taught_the_distance_that_finds_its_like(monkeypatch):
    monkeypatch.setattr(dynamic, "DISTANCES", ("euclidean", "cosine"))
    # Two labels lie along rays, which suits the cosine; two lie far out on one ray, which it cannot tell apart.
    rays = [np.outer(2.0 ** np.arange(6), direction) for direction in ([1, 0.1, 0], [1, -0.1, 0])]
    clumps = [np.random.default_rng(far).normal([0, 0, far], 1, (6, 3)) for far in (500, 600)]
    best = dynamic.best_distances(np.vstack(rays + clumps), np.repeat(np.arange(4), 6), np.arange(24))
    assert best.tolist() == [1] * 12 + [0] * 12


@pytest.mark.real_data
@pytest.mark.parametrize(("name", "least"), [("euclid", 0.74), ("correlation", 0.74), ("idm", 0.85)])
def test_real_radiographs_are_coded_as_well_as_promised(name, least):
    assert finding_report(list(leave_one_out(IRMA.references(method_named(name)))))["top1"] >= least


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["euclid", "subwindows"])
def test_shuffled_codes_leave_only_chance(name, monkeypatch):
    monkeypatch.setattr("retrieval.methods.subwindows.MOST_WINDOWS", 3000)
    references = IRMA.references(method_named(name))
    np.random.default_rng(0).shuffle(references.labels)
    assert finding_report(list(leave_one_out(references, sample_rows(references, 200))))["top1"] < 0.16
