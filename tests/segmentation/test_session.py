import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import delineo as dl
from tests.segmentation.test_pitfalls import noisy_ball

edits = st.lists(
    st.tuples(
        st.sampled_from(["add", "add", "erase", "undo", "redo", "smooth"]), st.integers(0, 999)
    ),
    max_size=8,
)


def assert_fresh(session, image, **options):
    fresh = dl.segment(image, session.seeds, smoothness=session.smoothness, **options)
    np.testing.assert_array_equal(session.result, fresh)
    np.testing.assert_array_equal(session.result.confidence, fresh.confidence)


@settings(max_examples=15)
@given(
    edits, st.sampled_from([((60, 70), (3,)), ((18, 20, 22), ()), ((64, 64), ())]), st.booleans()
)
def test_after_any_edits_the_result_is_a_fresh_runs(edits, form, is_masked):
    image, seeds, _ = noisy_ball(*form)
    seeds[1::2] = 0
    options = {"channel_axis": 0 if form[1] else None}
    if is_masked:
        options["mask"] = np.indices(seeds.shape)[-1] > 3
    session = dl.Session(image, **options)
    session.update(seeds)
    for edit, draw in edits:
        corner = np.random.default_rng(draw).integers(seeds.shape)
        where = tuple(slice(each, each + 6) for each in corner)
        if edit == "add":
            session.add(where, (1, 2, 2, 300)[draw % 4])
        elif edit == "erase":
            session.erase(where)
        elif edit == "smooth":
            session.smoothness = draw / 300
        else:
            getattr(session, edit)()
        if len(np.unique(session.seeds * options.get("mask", True))) > 2:  # one label is an error
            assert_fresh(session, image, **options)


def test_undo_and_redo_walk_the_history():
    session = dl.Session([0, 0, 5, 5, 9, 9], method="random-walker")
    states = []
    for edit in (
        lambda: session.update([1, 0, 0, 0, 0, 2]),
        lambda: session.add([2, 3], 70_000),
        lambda: setattr(session, "smoothness", 3),
        lambda: session.erase(np.arange(6) == 3),
    ):
        edit()
        states.append((session.seeds.tolist(), session.smoothness, session.result.labels.tolist()))
    for step, expected in [(session.undo, n) for n in (2, 1, 0)] + [
        (session.redo, n) for n in (1, 2, 3)
    ]:
        assert step()
        now = session.seeds.tolist(), session.smoothness, session.result.labels.tolist()
        assert now == states[expected]
    assert not session.redo()


def test_the_callers_array_may_be_edited_in_place():
    image, seeds, _ = noisy_ball()
    session = dl.Session(image)
    before = session.update(seeds)
    kept = before.labels.copy()
    seeds[:5, :5] = 2
    assert (session.update(seeds).labels[:5, :5] == 2).all()
    np.testing.assert_array_equal(before, kept)
    session.result.labels.fill(0)
    assert_fresh(session, image)


def test_a_list_of_points():
    session = dl.Session(np.zeros((4, 5)))
    session.add([(1, 2), (3, 4)], 7)
    session.erase(np.array([[3, 4]]))
    assert np.argwhere(session.seeds).tolist() == [[1, 2]]


def test_strokes_outlive_a_failure_or_a_cancelled_solve():
    image, seeds, _ = noisy_ball()
    session = dl.Session(image)
    with pytest.raises(dl.InputError, match="two labels"):
        session.update(seeds == 1)
    session.add(seeds == 2, 2)
    for allowed in range(12):
        statuses = iter(range(allowed))
        session.add((allowed, slice(9)), 2 - allowed % 2)
        session.erase((allowed + 20, slice(None)))
        try:
            with dl.progress(lambda _, statuses=statuses: next(statuses)):
                session.result  # noqa: B018
        except StopIteration:
            pass
        assert_fresh(session, image)


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda session: session.add(9, 1), "where"),
        (lambda session: session.add([(0, 1)], 1), "2 indices"),
        (lambda session: session.add(0, 0), "label"),
        (lambda session: setattr(session, "smoothness", -1), "smoothness"),
        (lambda _: dl.Session([0, 9], smothness=1), "no option"),
    ],
)
def test_bad_input_is_named(act, message):
    with pytest.raises(dl.InputError, match=message):
        act(dl.Session([0, 9]))
