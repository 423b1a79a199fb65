from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from uuid import uuid4

import numpy as np
import pytest
from django.db import connection
from django.utils import timezone

from coding.errors import Refused
from coding.ledger.decisions import Choice, decide
from coding.ledger.recording import add_to_tallies
from coding.models import Batch, Image, Job, QueuePlan, Site, State, User, Vector
from coding.search.methods import method_at
from coding.station import queue, queue_plan
from coding.station.queue import QueueRequest, assign_images

KNEE, CHEST = "1111-120-942-700", "1113-110-500-000"
ARRIVAL = QueueRequest("arrival")


def arrive(count, kinds=None, batch=None, **fields):
    """Rows without files. With `kinds`, each has a vector near that of its kind."""
    batch = batch or Batch.objects.create(origin="upload")
    images = Image.objects.bulk_create(Image(batch=batch, **fields) for _ in range(count))
    add_to_tallies({(fields.get("demo", False), State.UNCODED, ""): count})
    descriptor = method_at(Site.current()).descriptor
    for image, kind in zip(images, kinds or (), strict=False):
        centre, noise = (np.random.default_rng(seed).normal(size=descriptor.length) for seed in (kind, 99 + image.pk))
        vector = centre + 0.2 * noise
        values = descriptor.to_bytes(vector / np.linalg.norm(vector))
        Vector.objects.create(image=image, descriptor=descriptor.key, values=values)
    return [image.pk for image in images]


def work_through(reader, queue_request, count):
    seen = []
    while len(seen) < count and (new := assign_images(reader, queue_request).new):
        decide(reader, [Choice(new[0], KNEE)])
        seen += new
    return seen


@pytest.fixture
def reader(site):
    return site.user("reader")


@pytest.fixture
def other(site):
    return site.user("reader", "second-reader")


@pytest.mark.parametrize("order", queue.ORDERS)
def test_readers_who_ask_at_once_never_get_the_same_image(site, order):
    arrive(60, kinds=[n % 5 for n in range(60)])
    readers = [site.user("reader", f"reader-{n}") for n in range(4)]

    def take(reader):
        held = []
        for _ in range(4):
            held += assign_images(reader, QueueRequest(order), held, 3).new
        connection.close()
        return held

    with ThreadPoolExecutor(4) as pool:
        handed = [image for held in pool.map(take, readers) for image in held]
    assert len(handed) == len(set(handed)) == 48


@pytest.mark.parametrize("order", queue.ORDERS)
def test_every_order_hands_out_every_image_once_with_or_without_a_vector(reader, order):
    ids = arrive(9, kinds=[0, 1, 2, 0, 1, 2])
    assert sorted(work_through(reader, QueueRequest(order), 20)) == ids


def test_a_reservation_expires_and_its_reader_learns_of_it(reader, other):
    first, second, *_ = arrive(9)
    assert assign_images(reader, ARRIVAL).new == [first]
    assert assign_images(other, ARRIVAL).new == [second]
    Image.objects.filter(pk=first).update(reserved_until=timezone.now() - timedelta(seconds=1))
    assert assign_images(other, ARRIVAL, [second]).new == [first]
    assert assign_images(reader, ARRIVAL, [first], 0).held == []


def test_asking_again_renews_and_releasing_frees_only_ones_own(reader, other):
    [first] = arrive(1)
    assign_images(reader, ARRIVAL)
    Image.objects.update(reserved_until=timezone.now() - timedelta(seconds=1))
    assert assign_images(reader, ARRIVAL, [first], 0).held == [first]
    queue.unreserve(other, [first])
    assert assign_images(other, ARRIVAL).new == []
    queue.unreserve(reader, [first])
    assert assign_images(other, ARRIVAL).new == [first]


def test_one_reader_does_not_take_all_of_the_last_images(reader, other):
    arrive(4)
    assert len(assign_images(reader, ARRIVAL, count=4).new) == len(assign_images(other, ARRIVAL, count=4).new) == 2


@pytest.mark.parametrize("order", queue.ORDERS)
def test_a_batch_given_to_named_readers_reaches_no_one_else(reader, other, order):
    given = Batch.objects.create(origin="upload")
    given.readers.add(other)
    theirs, anyones = arrive(2, [0, 1], given), arrive(2, [0, 1])
    assert sorted(work_through(reader, QueueRequest(order), 9)) == anyones
    assert sorted(work_through(other, QueueRequest(order), 9)) == theirs


@pytest.mark.parametrize("order", queue.ORDERS)
def test_demo_images_come_after_real_ones(reader, order):
    demo, real = arrive(2, [0, 1], demo=True), arrive(2, [0, 1])
    seen = work_through(reader, QueueRequest(order), 9)
    assert (sorted(seen[:2]), sorted(seen[2:])) == (real, demo)


@pytest.mark.parametrize("order", queue.ORDERS)
def test_a_skipped_image_goes_to_others_but_not_to_its_reader(reader, other, order):
    [image] = arrive(1, [0])
    assign_images(reader, QueueRequest(order))
    queue.skip(reader, Image.objects.get())
    again = assign_images(reader, QueueRequest(order), [image])
    assert (again.held, again.new, queue.count_skipped(reader, ARRIVAL)) == ([], [], 1)
    assert assign_images(other, QueueRequest(order)).new == [image]


def test_a_second_reading_goes_first_and_only_to_another_reader(reader, other):
    first, second, _ = arrive(3)
    Site.write(second_reading_share=1)
    decide(reader, [Choice(second, KNEE)])
    assert second not in assign_images(reader, ARRIVAL, count=3).new
    queue.unreserve(reader, [first])
    assert assign_images(other, ARRIVAL, count=2).new == [second, first]


def test_least_sure_first(reader):
    sure, unsure, middling = (arrive(1, confidence=confidence)[0] for confidence in (0.9, 0.2, 0.5))
    assert work_through(reader, QueueRequest("unsure"), 3) == [unsure, middling, sure]


def test_like_follows_like_before_anything_is_predicted(reader):
    kinds = [n % 3 for n in range(12)]
    kind_of = dict(zip(arrive(12, kinds), kinds, strict=True))
    seen = [kind_of[image] for image in work_through(reader, QueueRequest("similar"), 12)]
    assert np.count_nonzero(np.diff(seen)) == 2


def test_teaching_is_the_default_while_references_are_few_and_shows_each_kind_early(reader, monkeypatch):
    kinds = [0] * 10 + [1] * 10 + [2] * 10
    kind_of = dict(zip(arrive(30, kinds), kinds, strict=True))
    monkeypatch.setattr(queue, "FEW_REFERENCES", 3)
    assert assign_images(reader, QueueRequest(), count=0).order == "teach"
    assert {kind_of[image] for image in work_through(reader, QueueRequest(), 3)} == {0, 1, 2}
    assert assign_images(reader, QueueRequest()).order == "arrival"


def test_teaching_draws_its_bounded_pool_from_the_whole_order_of_arrival(reader, monkeypatch):
    monkeypatch.setattr(queue_plan, "POOL", 12)
    monkeypatch.setattr(queue_plan, "STRIPES", 6)
    kinds = [0] * 30 + [1] * 30
    kind_of = dict(zip(arrive(60, kinds), kinds, strict=True))
    assert {kind_of[image] for image in work_through(reader, QueueRequest("teach"), 2)} == {0, 1}
    assert len(QueuePlan.objects.get().images) == 12


def test_a_worker_plans_again_when_other_images_have_arrived(site, reader):
    arrive(6, [0] * 6)
    work_through(reader, QueueRequest("teach"), 1)
    new_kind = arrive(6, [1] * 6)
    work_through(reader, QueueRequest("teach"), 1)
    assert Job.objects.filter(kind="plan_queue").count() == 1
    site.work()
    assert assign_images(reader, QueueRequest("teach")).new[0] in new_kind


@pytest.mark.parametrize("order", ["arrival", "teach"])
def test_filters_by_batch_modality_and_predicted_region(reader, order):
    arrive(1, [0])
    [ct], [leg], [last] = arrive(1, [1], modality="CT"), arrive(1, [2], region_bits=15), arrive(1, [3])
    batch = str(Image.objects.get(pk=last).batch_id)
    for filters, image in (({"modality": "ct"}, ct), ({"region": "lower-limb"}, leg), ({"batch": batch}, last)):
        assert assign_images(reader, QueueRequest(order, filters), count=2).new == [image]
    with pytest.raises(Refused, match="region"):
        assign_images(reader, QueueRequest(order, {"region": "elbow"}))


def test_a_pass_over_codes_that_leave_an_axis_unspecified_ends(reader):
    chest, knee, later_chest, _ = arrive(4)
    decide(reader, [Choice(chest, CHEST), Choice(knee, KNEE), Choice(later_chest, CHEST)])
    filters = {"unspecified": "biosystem"}
    handed = [
        assign_images(reader, QueueRequest(filters=filters, after=after)).new for after in (0, chest, later_chest)
    ]
    assert handed == [[chest], [later_chest], []]


def test_giving_a_batch_away_takes_it_from_those_who_hold_its_images(reader, other):
    ids = arrive(2)
    assert assign_images(reader, ARRIVAL, count=2).new == ids
    queue.give_batch(Batch.objects.get(), [other])
    again = assign_images(reader, ARRIVAL, ids)
    assert (again.held, sorted(again.withdrawn), again.new) == ([], ids, [])
    assert assign_images(other, ARRIVAL, count=2).new == ids


@pytest.mark.parametrize("change", [{"is_active": False}, {"role": "client"}])
def test_a_batch_whose_readers_can_no_longer_code_is_open_to_all(reader, other, change):
    ids = arrive(1)
    queue.give_batch(Batch.objects.get(), [other])
    User.objects.filter(pk=other.pk).update(**change)
    assert assign_images(reader, ARRIVAL).new == ids


def test_second_readings_leave_a_batch_only_if_it_has_one_reader(site, reader, other):
    first, _ = arrive(2)
    Site.write(second_reading_share=1)
    decide(reader, [Choice(first, KNEE)])
    queue.give_batch(Batch.objects.get(), [reader])
    assert assign_images(other, ARRIVAL, count=2).new == assign_images(other, ARRIVAL, [first]).held == [first]
    queue.give_batch(Batch.objects.get(), [reader, site.user("reader", "third-reader")])
    again = assign_images(other, ARRIVAL, [first])
    assert (again.withdrawn, again.new) == ([first], [])


def test_two_tabs_of_one_reader_get_different_images_until_one_opens_the_others(reader):
    first, second, *_ = arrive(9)
    one, two = (QueueRequest("arrival", tab=uuid4()) for _ in range(2))
    assert [assign_images(reader, tab).new for tab in (one, two, one)] == [[first], [second], [first]]
    queue.unreserve(reader, [first], two.tab)
    assert assign_images(reader, two, [first], 0).held == []
    queue.open_image(reader, Image.objects.get(pk=first), two.tab)
    assert [assign_images(reader, tab, [first], 0).held for tab in (one, two)] == [[], [first]]


def test_a_pass_over_automatic_codes_serves_only_those(reader):
    _, automatic = arrive(2)
    Image.objects.filter(pk=automatic).update(state=State.AUTOMATIC, predicted_code=KNEE)
    add_to_tallies({(False, State.AUTOMATIC, ""): 1})
    assert work_through(reader, QueueRequest(filters={"origin": "automatic"}), 2) == [automatic]
