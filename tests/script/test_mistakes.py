import os

import pytest

import cwsrkit as ck
from cwsrkit.script import source
from tests.script.scripts import refusal

HEADING = """\
Scale room
Scale people size=5 within=room
Field room.heat = 12.0 range=0..40 unit=degC
Field people.money = 5
Field people.health = "S" values=[S, I]
"""

# A § stands where the error must point.
MISTAKES = {
    "§Feild room.a = 1": "Did you mean 'Field'?",
    "§字断 room.a = 1": "Did you mean '字段'?",
    "When room.§haet < 3: room.heat += 1": "Did you mean 'heat'?",
    "When §heat < 3: room.heat += 1": "Did you mean 'room.heat'?",
    "Field §rom.a = 1": "Did you mean 'room'?",
    "When room.heat < 3 §treshold=0.4: room.heat += 1": "Did you mean 'threshold'?",
    "When room.heat < 3 §阀值=0.4: room.heat += 1": "Did you mean '阈值'?",
    "When room.heat < 3 §threshold 0.4: room.heat += 1": "Did you mean threshold=0.4?",
    "When room.heat < 3 §threshold=4: room.heat += 1": "from 0 to 1",
    "When room.heat < 3§\n  room.heat += 1": "a colon is missing",
    "When room.heat < 3:\n§room.heat += 1": "indent it",
    "When room.heat < 3:\n  §When [b] room.heat < 2: room.heat += 1": "do not nest",
    "When room.heat §= 3: room.heat += 1": "Did you mean ==?",
    "When room.heat =§< 3: room.heat += 1": "Did you mean <=?",
    "When warm §room.heat < 3: room.heat += 1": "Did you mean [warm]?",
    "When §(room.heat < 3: room.heat += 1\nField room.b = 2": "never closed",
    "When 1 < room.heat §< 3: room.heat += 1": "with and",
    "When §room.heat: room.heat += 1": "Compare it",
    "When people.health == §I: people.money += 1": 'Did you mean "I", in quotes?',
    'When people.health == "§i": people.money += 1': "Did you mean 'I'?",
    "When §非room.heat: room.heat += 1": "with a space",
    "Always:\n people.money += 1\n §people.money += 0.5\n emit(a)": "Field people.money = 1.0",
    "Always:\n §room.heat == 1": "field = value",
    "Param d = 2.0 unit=m\nAlways: §room.heat += d": "units clash",
    "Field room.a = 12§,5": "a decimal has a point",
    "Field room.a = 12 §degC": "Did you mean unit=degC?",
    "Field room.a = 12§°C": "unit=°C",
    "Field room.a §12": "Did you mean = 12?",
    "Field room.a = 1.0 §range=0-40": "low..high",
    "Field room.a = 1.0 unit= §range=0..9": "a value is missing after 'unit='",
    "Field room.a = 1.0 §unit=m / s": "in quotes",
    "Field room.a = 1.0 unit=m §unit=s": "given twice",
    "Field §a = 1": "scale.field",
    "§Field room.heat = 1": "already declared on line 3",
    "Always [a]: emit(a)\n§Always [a]: emit(b)": "already declared on line 6",
    "Derived room.a = §people.money": "mean(..., by=room)",
    "Derived room.a = §meen(people.money)": "Did you mean 'mean'?",
    "Derived room.a = people.money.§mean()": "Did you mean mean(people.money)?",
    "Derived room.a = §min(room.heat, 3)": "Did you mean minimum(a, b)?",
    "Derived room.a = room.heat §^ 2": "write **",
    "Derived room.a = §sqrt()": "Write sqrt(x)",
    "Derived room.a = 1 §if room.heat > 3 else 2": "where(condition, a, b)",
    "Derived room.a = room.b\nDerived room.b = room.§a": "cycle",
    "Derived room.a = 1 §/ 0": "no value",
    "Derived room.a = people.§neighbors().count()": "size=grid(rows, columns), or use a Network",
    "Ref people.pal to=people\nAlways: §people.pal = none": "optional=true",
    "Derived room.a = 1\nAlways: §room.a = 2": "Declare it as a Field",
    "Field room.湿度 = 1\nDerived room.a = §湿渡": "Did you mean 'room.湿度'?",
    "Field room.a = 0.0 range=0§...5": "Write two dots",
    "Field room.a = 0.0 范围=0§～5": "0..40",
    "§If room.heat < 3: room.heat += 1": "Did you mean 'When'?",
    "§当room.heat<3：room.heat+=1": "Did you mean '当 room', with a space?",
    "§// a remark": "begins with #",
    'When people.health §in ["S"]: emit(a)': "isin",
    "Always: room.heat + §= 1": "Did you mean +=?",
    "Always: room.heat += 1§, people.money += 1": "separated by ;",
    "Always: room.heat = 1 §after=2": "before the colon",
    "Scale towns size=[§Ayr, Bude]": "text in quotes",
    "When happened(§alram): emit(alarm)": "Did you mean 'alarm'?",
    "Always [slow] after=2: room.heat = 1\nAlways: cancel(slow); cancel(§sloe)": "Did you mean 'slow'?",
    "Input room.a = [1§,000, 2,000]": "Write 1000",
    "Always: room.heat §=+ 1": "Did you mean +=?",
    "Always: room.heat §=- 1": "Did you mean -=?",
    "§Link room.heat -> people.money": "give the Link a mode=",
    "Param p = §room.heat": "use Let",
    "Scale a level=§mirco": "Did you mean 'micro'?",
    "Link people.money §room.a": "Link people.hunger -> town.demand",
    "§Track [t] room.heat": "needs window=",
    "Watch [Dry] room.heat target=1\n§偏差[dry] 衰减率=0.03": "Did you mean 'Dry'?",
    "Param p = 1.0 bounds=0..2\n§Evolve p 步长=0.02": "needs minimize=",
    "§Otherwise: room.heat = 1": "straight after",
    'Input room.a = "data§\\weather.csv"': "/ in a path",
    '§Input room.a = "absent.csv"': "no file 'absent.csv'",
    '§Input room.a = "https://example.invalid/a.csv"': "only local files",
    '§Scale a = "//example.invalid/share/a.csv"': "only local files",
}


@pytest.mark.parametrize("marked", MISTAKES)
def test_an_error_points_at_the_mistake_and_gives_the_fix(marked):
    above = (HEADING + marked).partition("§")[0].split("\n")
    text = HEADING + marked.replace("§", "")
    error = refusal(text)
    assert MISTAKES[marked] in str(error)
    assert (error.line, error.column) == (len(above), len(above[-1]) + 1)
    assert str(error).split("\n")[-2].strip() == text.split("\n")[len(above) - 1].strip()


def test_an_error_names_the_file_and_its_caret_allows_for_tabs_and_wide_letters(tmp_path):
    file = tmp_path / "温室.ws"
    file.write_bytes("\ufeffScale 环境\r\nField 环境.温度 = 1.0\r\nAlways:\r\n\t环境.温渡 += 1\r\n".encode())
    with pytest.raises(ck.ModelError) as caught:
        ck.read(file)
    assert str(caught.value).split("\n") == [
        f"{file}, line 4, column 5: 环境 has no field '温渡'. Did you mean '温度'?",
        "        环境.温渡 += 1",
        "             ^",
    ]


def test_a_long_line_is_cut_and_control_characters_are_not_passed_on():
    message = str(refusal("Let a = " + "1 + " * 500 + "\x1b[2J + 1" * 500))
    assert len(message) < 400 and "\x1b" not in message


def test_a_file_that_cannot_be_read_says_why(tmp_path):
    (tmp_path / "room.ws").write_text("Scale 环境", encoding="gbk")
    for path, advice in [("rom.ws", "Did you mean 'room.ws'?"), ("room.ws", "UTF-8"), (".", "cannot read")]:
        with pytest.raises(ck.ModelError, match=advice):
            ck.read(tmp_path / path)
    with pytest.raises(ck.ModelError, match="ck.parse"):
        ck.read(HEADING)
    assert "ck.read" in str(refusal(tmp_path))


@pytest.mark.parametrize(
    "attempt",
    [
        'import os; os.mkdir("made")',
        'Let a = __import__("os").mkdir("made")',
        """Let a = eval("open('made', 'w')")""",
        'Let a = open("made", "w")',
        "Let a = ().__class__.__base__",
        "Let a = room.heat.__class__",
        "Let a = room.model",
        "Let a = room._layout",
        "Let a = mean.__globals__",
        'Let a = "{0.model}".format(room)',
        'Let a = "%r" % room',
        'Let a = table(a=[1]).to_csv("made")',
        'Let a = table(a=[1]).a.to_csv("made")',
        'Let a = array([1]).tofile("made")',
        'Let a = array([1], dtype="O")',
        'Let a = read_table("object.pkl")',
        'Let a = ck.load("made")',
    ],
)
def test_a_script_cannot_run_python(attempt, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "object.pkl").write_bytes(b"cos\nmkdir\n(Vmade\ntR.")
    assert refusal(HEADING + attempt).line == 6
    assert os.listdir() == ["object.pkl"]


@pytest.mark.parametrize("route", ["numpy", "simd"])
def test_names_and_text_that_look_like_python_stay_text(route, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "\\\"\\nopen('made', 'w')#"
    text = f'Scale a\nField a.`x{code}` = 1 unit="{code}"\nAlways ["r{code}"]: a.`x{code}` += 1'
    out = ck.World(ck.parse(text), route=route).run(2)
    assert out["a"]["x\"\nopen('made', 'w')#"].values.tolist() == [1, 2, 3]
    assert not os.listdir()


def doubling(lines):
    return "Let c0 = true\n" + "".join(f"Let c{i + 1} = c{i} and c{i}\n" for i in range(lines))


@pytest.mark.parametrize(
    ("text", "within", "beyond", "advice"),
    [
        (lambda n: "Let a = " + "abs(" * n + "1" + ")" * n, 64, 65, "at most 64 deep"),
        (lambda n: "Let a = " + "-" * n + "1", 128, 129, "at most 128 deep"),
        (lambda n: "Let a = " + "(1 + 2 * " * n + "1" + ")" * n, 50, 100_000, "at most 64 deep"),
        (lambda n: "Let a = 1" + " + 1" * n, 3_000, 100_000, "at most 200,000 words"),
        (lambda n: "".join(f"Let a{i} = 1\n" for i in range(n)), 1_000, 10_001, "at most 10,000 statements"),
        (lambda n: "#" * n, 1_000_000, source.MOST_CHARACTERS + 1, "at most 64,000,000 characters"),
        (doubling, 13, 60, "at most 10,000 parts"),
        (lambda n: f"Let a = {n} ** {n} ** {n}", 2, 9, "no value"),
        (lambda n: "Let a = " + "9" * n, 18, 10_000, "64 bits"),
    ],
)
def test_a_script_past_a_limit_is_refused_and_one_within_it_is_read(text, within, beyond, advice):
    assert list(ck.parse(text(within))) == []
    assert advice in str(refusal(text(beyond)))


def test_a_list_of_data_counts_as_one_word():
    model = ck.parse("Scale a\nInput a.x = [" + "1.5, " * source.MOST_TOKENS + "]")
    assert model.snapshot().declarations["a.x"].rows.tolist() == [1.5] * source.MOST_TOKENS
