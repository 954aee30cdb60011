import pytest

import derive

FILE = """title = "A learner"

[parameters]
alpha = "[0, 1)"
pi = "[0, 1]"

[model.start]
p = 0.5

[model.draw]
y = "Bernoulli(pi)"

[model.update]
p = '''alpha*p
  + (1 - alpha)*y'''

[results]
mean = "E(p[n])"
"""


def write(folder, text, name="learner.toml"):
    (folder / name).write_bytes(text.encode())
    return folder / name


@pytest.mark.parametrize(
    "text",
    [
        FILE,
        "\ufeff" + FILE.replace("\n", "\r\n"),
        FILE.replace("1 - alpha", "1\u00a0−\u00a0α").replace("alpha =", '"α" ='),
    ],
)
def test_a_file_as_people_save_it(tmp_path, text):
    answer = derive.load(write(tmp_path, text)).ask("mean")
    assert answer.value(alpha=0.5, pi=1, n=3) == 0.875


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ('pi = "[0, 1]"', 'pi = "[0, 1]', 5, "broken TOML"),
        ('"[0, 1)"', '"0 to 1"', 4, "not a domain"),
        ('"[0, 1)"', '"[1, 0]"', 4, "empty"),
        ('"[0, 1)"', '{ domain = "[0, 1)", latex = "\\beta" }', 4, "single quotes"),
        ('"[0, 1)"', '{ domain = "[0, 1)", latex = "\\alpha" }', 4, "single quotes"),
        ('"[0, 1)"', '{ domian = "[0, 1)" }', 4, "unknown key `domian`"),
        ("[results]", "[result]", 17, "unknown key `result`"),
        ("Bernoulli(pi)", "pi", 11, "must be a distribution"),
        ("Bernoulli(pi)", "Bernoulli(2*pi)", 11, "not valid"),
        ("Bernoulli(pi)", "Bernoulli(y)", 11, "no value yet"),
        ("(1 - alpha)*y", "(1 - alfa)*y", 14, "nearest name is alpha"),
        ("(1 - alpha)*y", "y[n-1]", 14, "add a state variable"),
        ("p = '''", "q = '''", 14, "no first value"),
        ("mean =", "alpha =", 18, "already a parameter"),
        ("mean =", '"../x" =', 18, "not a name"),
        ('"E(p[n])"', '{ ask = "E(p[n])", under = "magic" }', 18, "expected_operator"),
        ("title =", 'import.other = "../other.toml"\ntitle =', 1, "outside"),
        ("title =", 'import.me = "learner.toml"\ntitle =', 1, "imports itself"),
    ],
)
def test_bad_input_names_its_line(tmp_path, old, new, line, message):
    path = write(tmp_path, FILE.replace(old, new))
    with pytest.raises(derive.InputError, match=message) as caught:
        derive.load(path)
    assert caught.value.place == f"{path}:{line}"


def test_imports_definitions_and_other_arguments(tmp_path):
    write(tmp_path, FILE)
    text = """
    import.base = "learner.toml"
    model = { from = "base", start = { p = 0 } }
    define = { q = "1 - p", "half(z)" = "z/2", "s[n]" = "sum(y[j], j, 1, n - 1)" }
    [results]
    gap = "base.mean(n=n + 1) - E(p[n+1])"
    other = "half(E(q[n] + s[n]))"
    """
    study = derive.load(write(tmp_path, text, "variant.toml"))
    at = {"alpha": 0.5, "pi": 1, "n": 3}
    assert study.ask("gap").value(**at) == 0.5**4
    assert study.ask("other").value(**at) == (0.25 + 2) / 2


def test_a_result_is_not_used_outside_its_domain(tmp_path):
    study = derive.load(write(tmp_path, FILE))
    assert study.ask("mean(alpha=2*alpha)").conditions == ["2*alpha < 1"]
    with pytest.raises(derive.InputError, match="outside"):
        study.ask("mean(alpha=2)")
