import subprocess
import sys

import pytest

from retrieval.distances.options import Distortion
from retrieval.methods import DEFAULT, NAMES, TITLES, UnknownMethod, method_named


@pytest.mark.parametrize("name", [name for name in NAMES if name != DEFAULT])
def test_a_method_answers_to_its_name_in_any_case(name):
    method = method_named(f" {name.upper()} ")
    assert (method.name, method.title) == (name, TITLES[name])
    assert method is method_named(name)


def test_options_change_the_search_but_not_the_features():
    method = method_named("IDM: Warp=3, context = 0,gradients=off,threshold=0.5,preselect=200,")
    assert method.options == Distortion(3, 0, False, 0.5, 200)
    assert (method.name, method.descriptor) == ("idm", method_named("idm").descriptor)
    assert method_named("idm").options == Distortion()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("sift", "no method 'sift'.*euclid.*dynamic-fixed"),
        ("euclid:warp=1", "takes no options.*p2dhmm"),
        ("idm:range=1", "no option 'range'.*preselect"),
        ("idm:warp", "'warp' takes a whole number from 0 to 8"),
        ("idm:warp=9", "from 0 to 8, not '9'"),
        ("idm:warp=1.5", "whole number"),
        ("idm:context=-1", "from 0 to 3"),
        ("idm:threshold=nan", "'threshold' takes a number"),
        ("idm:threshold=0,5", "no option '5'"),
        ("idm:warp=1,warp=2", "twice"),
        ("idm:" + "," * 300, "at most 200"),
    ],
)
def test_a_bad_name_is_refused_with_its_cause(name, cause):
    with pytest.raises(UnknownMethod, match=cause):
        method_named(name)


def test_listing_the_methods_imports_nothing_heavy():
    script = "import sys, retrieval.methods; print({'numba', 'scipy', 'sklearn', 'skimage'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
