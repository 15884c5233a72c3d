import pickle
import shutil

import numpy as np
import pytest
import xarray as xr

import cwsrkit as ck
from tests.store.stored_worlds import busy, contents, edit_json, reseal
from tests.worlds import counter, world_of


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    world, path = world_of(busy()), tmp_path_factory.mktemp("original") / "world.zarr"
    world.run(12)
    world.set("people.money", 5, people=[1, 2])
    world.save(path)
    return path


@pytest.fixture
def path(original, tmp_path):
    return shutil.copytree(original, tmp_path / "world.zarr")


def test_any_file_that_is_missing_truncated_or_altered_is_named(path):
    for name, content in contents(path).items():
        if name.name == "cwsrkit.json":
            continue
        for damage in (content[: len(content) // 2], bytes([content[0] ^ 1]) + content[1:], None):
            (path / name).unlink() if damage is None else (path / name).write_bytes(damage)
            with pytest.raises(ck.StoreError, match=f"damaged: {name.as_posix()} is (missing|truncated)"):
                ck.load(path)
        (path / name).write_bytes(content)


def test_a_truncated_manifest_is_damage(path):
    (path / "cwsrkit.json").write_bytes((path / "cwsrkit.json").read_bytes()[:100])
    with pytest.raises(ck.StoreError, match="damaged: cwsrkit.json is truncated"):
        ck.load(path)


def test_a_newer_store_is_neither_loaded_nor_replaced(path):
    edit_json(path / "cwsrkit.json", lambda manifest: manifest.update(version=2, files="elsewhere"))
    before = contents(path)
    for attempt in (ck.load, world_of(counter()).save):
        with pytest.raises(ck.StoreError, match="newer.*version 2.*Upgrade"):
            attempt(path)
    assert contents(path) == before


def test_what_is_not_a_store_is_called_so(tmp_path):
    xr.Dataset({"x": ("i", [1, 2])}).to_zarr(tmp_path / "other.zarr", zarr_format=2)
    (tmp_path / "notes.txt").write_text("mine")
    before = contents(tmp_path)
    for name in ("other.zarr", "notes.txt"):
        world = world_of(counter())
        for attempt in (ck.load, ck.open_records, world.save, lambda path, w=world: w.run(1, store=path)):
            with pytest.raises(ck.StoreError, match="not a cwsrkit store"):
                attempt(tmp_path / name)
    assert contents(tmp_path) == before
    with pytest.raises(ck.StoreError, match="no store at"):
        ck.load(tmp_path / "nothing")


@pytest.mark.parametrize("given", [None, 3, "", "s3://bucket/world.zarr"])
def test_a_store_is_a_local_path(given):
    with pytest.raises(ck.StoreError, match="local folder"):
        world_of(counter()).save(given)


def instance(document, cls, name):
    found = (item["instance"] for item in document["objects"] if "instance" in item)
    return next(fields for kind, fields in found if kind == cls and fields["name"] == name)


def column(name):
    return lambda document: dict(document["now"]["columns"]["dict"])[name]


def change(part):
    return lambda document: document["changes"][-1][1]["instance"][1][part]


def replace_array(path, find, edit):
    with np.load(path / "world.npz") as archive:
        arrays = list(archive.values())

    def point(document):
        arrays.append(edit(arrays[find(document)["array"]]))
        find(document)["array"] = len(arrays) - 1

    edit_json(path / "world.json", point)
    np.savez(path / "world.npz", *arrays)
    reseal(path)


@pytest.mark.parametrize(
    ("find", "edit", "message"),
    [
        (column("people.money"), lambda x: x[:-1], r"people.money at tick 12 has shape \(8,\)"),
        (column("people.money"), lambda x: x.astype(np.int8), "has type int8"),
        (column("people.health"), lambda x: x + 2, "outside 0 to 1"),
        (column("people.market"), lambda x: x + 1, "holds 3, outside 0 to 2"),
        (column("towns.price"), lambda x: x * np.nan, "holds nan"),
        (column("rate"), lambda x: x + 5, "outside 0 to 1"),
        (column("#delay of 'seep'#count"), lambda x: x + 10**6, "outside 0 to 256"),
        (column("#delay of 'seep'#row"), lambda x: x - 1, "outside 0 to 8"),
        (column("#delay of 'runoff'#fired"), lambda x: x[:2], "has shape"),
        (change("rows"), lambda x: x + 8, "outside 0 to 8"),
        (change("values"), lambda x: x + 0.5, "has type float64"),
        (lambda d: instance(d, "InputDeclaration", "land.rain")["rows"], lambda x: x.reshape(2, -1), "shape"),
        (lambda d: instance(d, "FieldDeclaration", "people.money")["first"], lambda x: x[:3], "shape"),
        (lambda d: instance(d, "ScaleDeclaration", "people")["places"], lambda x: x[:3], "places"),
    ],
)
def test_data_that_does_not_fit_the_model_is_refused(path, find, edit, message):
    replace_array(path, find, edit)
    with pytest.raises(ck.StoreError, match=f"damaged: .*{message}"):
        ck.load(path)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda d: d["now"]["columns"]["dict"].pop(), "damaged: .*lacks"),
        (lambda d: d["now"].update(tick=-1), "damaged"),
        (lambda d: d.update(checkpoints=[]), "damaged"),
        (lambda d: d.update(seeds=[99]), "damaged: .*seed"),
        (lambda d: d["changes"].reverse(), "damaged: .*out of order"),
        (lambda d: d["objects"].insert(0, {"object": 0}), "damaged"),
        (lambda d: instance(d, "RuleDeclaration", "earn").update(condition=3), "damaged"),
        (lambda d: instance(d, "RuleDeclaration", "earn").update(mood=3), "newer.*'mood'"),
        (lambda d: d["objects"].append({"instance": ["pathlib.Path", {}]}), "newer.*'pathlib.Path'"),
    ],
)
def test_a_document_that_is_not_a_world_is_refused(path, edit, message):
    edit_json(path / "world.json", edit)
    reseal(path)
    with pytest.raises(ck.StoreError, match=message):
        ck.load(path)


def test_nothing_is_unpickled(path, tmp_path, monkeypatch):
    replace_array(path, column("people.money"), lambda x: x.astype(object))
    records = tmp_path / "records.zarr"
    world_of(counter()).run(2, store=records)
    edit_json(
        records / ".zmetadata", lambda d: d["metadata"]["box/tick/.zarray"].update(filters=[{"id": "pickle"}])
    )
    reseal(records)
    for name in ("load", "loads"):
        monkeypatch.setattr(pickle, name, lambda *_, **__: pytest.fail("something was unpickled"))
    with pytest.raises(ck.StoreError, match="damaged"):
        ck.load(path)
    with pytest.raises(ck.StoreError, match="codec"):
        ck.open_records(records)
