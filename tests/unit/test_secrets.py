import pytest

from wingpu.errors import StackError
from wingpu.stack.merge import Layer, merge
from wingpu.stack.parse import parse_stack
from wingpu.text import hide_secrets, redact


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://bob:p@ss@example.org/a.exe?sig=1", "https://***@example.org/a.exe?***"),
        ("https://example.org/t/tok-1/channel", "https://example.org/t/***/channel"),
        ("HTTPS_PROXY: bob:sesame@proxy:3128", "HTTPS_PROXY: ***@proxy:3128"),
        (r"C:\Users\a@example.org\x", r"C:\Users\a@example.org\x"),
    ],
)
def test_credentials_in_addresses_are_hidden(text, shown):
    assert redact(text) == shown


@pytest.mark.parametrize("url", ["https://bob:se/same@example.org/c.exe", "https://bob:se[1]same@example.org/c.exe"])
def test_a_url_whose_password_could_not_be_hidden_is_refused_unseen(url):
    with pytest.raises(StackError, match="percent-encode") as caught:
        parse_stack({"cuda": {"version": 9, "source": url}}, "test")
    assert "same" not in str(caught.value)


def test_secret_variables_are_hidden_in_a_disagreement_and_in_a_diff():
    with pytest.raises(StackError, match="disagree") as caught:
        merge([Layer(name, 1, parse_stack({"variables": {"HF_TOKEN": f"sesame-{name}"}}, name)) for name in "ab"])
    assert "sesame" not in str(caught.value)
    assert hide_secrets('+ "HF_TOKEN": "sesame",\n+ "A": "1"') == '+ "HF_TOKEN": (hidden)\n+ "A": "1"'
