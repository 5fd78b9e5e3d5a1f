"""Several real processes, through files and through gloo: the result is right, or there is an error."""

import multiprocessing
import os
import random
import sys
import warnings

import pytest
from support import random_spans, random_tags

from ner_schemes import InputError, Notice, count, read_answers, read_files, score

# Forked from one server, the processes share a single import of evaluate, which takes seconds.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["ner_schemes_metric", "pytest", "scipy.special", "scipy.sparse.csgraph"])


def serve(pipe, store, rank, size):
    """Calls the methods that it is sent on its metric, and sends back what they return or raise."""
    from ner_schemes_metric import NerSchemesMetric

    warnings.simplefilter("ignore", Notice)
    if store:
        from torch import distributed

        os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
        distributed.init_process_group("gloo", init_method=store.as_uri(), rank=rank, world_size=size)
    metric = None
    while True:
        method, keywords = pipe.recv()
        try:
            if method == "load":
                metric = NerSchemesMetric(**{"num_process": size, "process_id": rank} | keywords)
            pipe.send(None if method == "load" else getattr(metric, method)(**keywords))
        except InputError as error:
            pipe.send(str(error))


class Rank:
    def __init__(self, *arguments):
        self.pipe, other_end = FORKS.Pipe()
        self.process = FORKS.Process(target=serve, args=(other_end, *arguments), daemon=True)
        self.process.start()

    def begin(self, method, **keywords):
        self.pipe.send((method, keywords))
        return self

    def outcome(self):
        assert self.pipe.poll(60), "the process hangs"
        return self.pipe.recv()

    def kill(self):
        self.process.kill()
        self.process.join()


def together(ranks, method, *keywords):
    """With each process's keywords, or with none."""
    begun = [rank.begin(method, **own) for rank, own in zip(ranks, keywords or [{}] * len(ranks), strict=True)]
    return [rank.outcome() for rank in begun]


@pytest.fixture
def start(tmp_path):
    started = []

    def ranks(numbers=(0, 1), size=2, gloo=False, **options):
        if gloo:
            pytest.importorskip("torch")
        store = tmp_path / "store" if gloo else None
        new = [Rank(store, number, size) for number in numbers]
        started.extend(new)
        options = {"cache_dir": str(tmp_path / "cache")} | ({} if gloo else {"experiment_id": "job"}) | options
        assert together(new, "load", *[options] * len(new)) == [None] * len(new)
        return new

    yield ranks
    for rank in started:
        rank.kill()


def rows(name):
    """A sentence whose entity's type tells where it came from."""
    return {"predictions": [[f"B-{name}"]], "references": [[f"B-{name}"]]}


def types_scored(ranks, *names):
    result, *others = together(ranks, "compute", *map(rows, names))
    assert others == [None] * len(others)
    return list(result["per_type"])


BOTH_WAYS = pytest.mark.parametrize("gloo", [False, True], ids=["files", "gloo"])
ROUNDS = [
    (random_tags, {}),
    (random_tags, {"confidence_level": 0.9, "resample": "document", "flat": True}),
    (random_tags, {"mode": "token", "type_map": {"Z": "Y"}, "beta": 2}),
    (random_spans, {"coverage": True, "confidence_level": 0.9, "min_overlap": 0.3, "entity_types": ["X", "Y"]}),
]


@BOTH_WAYS
def test_rounds_give_the_single_process_result_whichever_process_has_no_rows(start, tmp_path, gloo):
    ranks = start(range(3), size=3, gloo=gloo)
    for turn, (make, options) in enumerate(ROUNDS):
        whole = dict(zip(("predictions", "references"), make(random.Random(turn), sentences=20)))
        whole["documents"] = [(n // 3, "d") if n % 7 else None for n in range(20)]  # one lies across both shards
        shards = [{name: side[part] for name, side in whole.items()} for part in (slice(10), slice(10, None))]
        together([rank for rank in ranks if rank is not ranks[turn % 3]], "add_batch", *shards)
        assert together(ranks, "compute", *[options] * 3) == [score(**whole, **options), None, None]
    assert all("nothing to score" in outcome for outcome in together(ranks, "compute"))
    assert (tmp_path / "cache").exists() != gloo


@BOTH_WAYS
def test_a_failure_anywhere_fails_everywhere_and_keeps_the_rows(start, gloo):
    ranks = start(gloo=gloo)
    together(ranks, "add_batch", rows("A"), rows("B"))
    bad, absent = rows("C") | {"references": []}, {"entity_types": ["Y"]}
    for first, second, message in [
        ({}, bad, "differ in length"),
        (bad, {}, "differ in length"),
        (absent, absent, "No entity has a type"),
        ({}, {"mode": "token"}, "Give every process the same options"),
        ({}, {"mdoe": "token"}, "mdoe"),
    ]:
        assert all(message in outcome for outcome in together(ranks, "compute", first, second)), message
    assert types_scored(ranks, "C", "D") == ["A", "B", "C", "D"]
    assert types_scored(ranks, "E", "F") == ["E", "F"]


@BOTH_WAYS
def test_mentions_in_one_process_have_all_compared_by_words(start, gloo):
    references, texts = [[(0, 3, "X")]], ["Ann Ann"]
    spans, mentions = [[(4, 7, "X")]], [[("Ann", "X"), ("Bob", "X")]]
    whole = score(predictions=spans + mentions, references=references * 2, texts=texts * 2)
    assert (whole["strict"]["correct"], whole["not_in_text"]) == (2, 1)
    shards = [{"predictions": each, "references": references, "texts": texts} for each in (spans, mentions)]
    assert together(start(gloo=gloo), "compute", *shards) == [whole, None]


def test_unread_answers_add_up(start):
    shard = {"predictions": read_answers(["no idea"]), "references": [[("Ann", "X")]]}
    assert together(start(), "compute", shard, shard)[0]["unparsed"] == 2


def test_the_unnamed_documents_of_two_files_stay_apart(start, write):
    shards = []
    for name, tag in (("a", "B-X"), ("b", "O")):
        path = write(f"{name}.conll", f"-DOCSTART- O O\n\n{name} B-X {tag}\n\nBo B-X B-X\n")
        files = read_files(path)
        shards.append({side: each.without_records() for side, each in files.sides.items()} | {"confidence_level": 0.9})
    result, _ = together(start(), "compute", *shards)
    assert (result, result["resample"]) == (sum(count(**shard) for shard in shards).scores(), "document")


def test_a_forgotten_process_id_is_refused(start):
    outcomes = together(start(gloo=True, process_id=0), "compute", rows("A"), rows("B"))
    assert all("same process_id" in outcome for outcome in outcomes)


def test_jobs_in_one_folder_keep_apart(start):
    (a0, a1), (b0, b1) = start(experiment_id="a"), start(experiment_id="b")
    outcomes = together([a0, b1, b0, a1], "compute", *map(rows, ["A0", "B1", "B0", "A1"]))
    assert [list(outcomes[n]["per_type"]) for n in (0, 2)] == [["A0", "A1"], ["B0", "B1"]]


def waiting_with(rank, name, tmp_path):
    rank.begin("compute", **rows(name))
    while not any(tmp_path.rglob("*.request")):
        assert not rank.pipe.poll(0.01)
    return rank


def test_what_a_crashed_run_left_is_never_read(start, tmp_path):
    waiting_with(*start([1]), "OLD", tmp_path).kill()
    leader, sender = start()
    assert not leader.begin("compute", **rows("A")).pipe.poll(0.3)
    assert together([sender], "compute", rows("B")) == [None]
    assert list(leader.outcome()["per_type"]) == ["A", "B"]


def test_a_second_run_under_one_name_is_refused(start, tmp_path):
    waiting_with(*start([1]), "A", tmp_path)
    assert "using process_id 1" in together(start([1]), "compute", rows("B"))[0]


def test_a_restarted_process_is_not_taken_into_a_later_round(start, tmp_path):
    leader, sender = start()
    assert types_scored([leader, sender], "A1", "B1") == ["A1", "B1"]
    sender.kill()
    together([leader], "load", {"experiment_id": "job", "cache_dir": str(tmp_path / "cache"), "timeout": 0.3})
    ranks = [leader, *start([1], timeout=0.3)]
    for message in ("waited 0.3 s", "out of step"):
        assert all(message in outcome for outcome in together(ranks, "compute", rows("A2"), rows("B1")))


def test_a_late_process_is_not_taken_into_the_next_round(start, tmp_path):
    ranks = start(timeout=0.3)
    assert "waited" in together(ranks[:1], "compute", rows("A1"))[0]
    assert all("new experiment_id" in outcome for outcome in together(ranks, "compute", rows("A2"), rows("B1")))
    together(ranks, "load", *[{"experiment_id": "new", "cache_dir": str(tmp_path)}] * 2)
    assert types_scored(ranks, "A2", "B2") == ["A2", "B2"]


@pytest.mark.parametrize(
    "option", [{"process_id": 2}, {"timeout": "long"}, {"keep_in_memory": True}, {"experiment_id": None}]
)
def test_a_bad_option_is_named_at_once(load, option):
    with pytest.raises(InputError) as refusal:
        load(num_process=2, **{"experiment_id": "job"} | option)
    assert [setting.name for setting in refusal.value.settings] == list(option)
