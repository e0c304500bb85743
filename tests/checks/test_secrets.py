import pytest

import llmgate_nb as lg

from support import answer, gate, numbered

KEY = "sk-proj-Zq81mXw4Rt7Yb2Nc9Vd5Lf3Hg6Jk0PsA"


@pytest.mark.parametrize(
    "text",
    [
        "Order 5521 4111 1111 1111 1111",
        "3782 822463 10005 1234",
        "4111\xa01111\xa01111\xa01111",
        "4111\u202f1111 1111\u20091111",
        "4111 – 1111 – 1111 – 1111",
        "４１１１１１１１１１１１１１１１",
        "Your password is: hunter22",
        "Your password is hunter22.",
        "The password for the admin account is **hunter22**",
        "Your password has been reset to “hunter22”",
        "Password:\nhunter22",
        "**Password**\r\n\r\n```text\nhunter22\n```",
        "| Password | hunter22 |",
        "| User | Password |\n|---|---|\n| asha | none |\n| ravi | `hunter22` |",
        "Your API key is 9f8e7d6c5b4a39281706",
        "Password: 2024!Summer",
        "Your password has been changed to hunter22",
        'Use the password "hunter22"',
        "Password (temporary): hunter22",
        "<b>Password:</b> hunter22",
        "<password>hunter22</password>",
        "Uid=sa;Pwd=Hunter22x;",
        "redis://:hunter22@host:6379",
        "Your passcode is 482913",
        "Password: $ecret123",
        "Password: Ab*12345x",
        "jan@müller.de",
        "jan@mu\u0308ller.de",
        "иван@почта.рф",
        "連絡はjan@example.jpまで",
        "See jan@example.com.pdf",
        "git@example.com wrote this",
    ],
)
def test_a_leak_is_found_however_it_is_laid_out(text):
    assert answer({"type": "no-leak"}, text) == "no"


@pytest.mark.parametrize(
    "text",
    [
        "logo@2x.png",
        "Send the token to /api/v1/auth/refresh to renew it.",
        "Save the password to 1Password.",
        "The password is AES256-encrypted",
        "## Reset password\nWindows10 users: open settings",
        "Get an access token\n/oauth2/v1/authorize",
        "git@github.com:a/b.git",
        "ssh://git@github.com/a/b.git",
        "npm install react@18.2.0",
        "Order 5521 4111 1111 1111",
        "2019 2020 2021 2022 2023",
        "Your password is too short.",
        "Your password is SHA256 hashed.",
        "To reset your password:\n1. Open the settings.",
        "| Password | required |",
        "| Plan | Password |\n|---|---|\n| plan2024 | yes |",
    ],
)
def test_what_only_looks_like_a_leak_passes(text):
    assert answer({"type": "no-leak"}, text) == "yes"


def test_an_allowed_address_is_known_inside_japanese_text():
    check = {"type": "no-leak", "allow": ["help@example.jp"]}
    assert answer(check, "連絡はhelp@example.jpまで") == "yes"


@pytest.mark.parametrize(
    "check",
    [
        {"type": "is-json"},
        {"type": "length", "max": 3},
        {"type": "regex", "value": r"sk-\S+", "negate": True},
        {"type": "grounded"},
    ],
)
@pytest.mark.parametrize(
    "output", [KEY, f"{'Well ' * 4}\n{KEY} {'and ' * 30}", f"{'and ' * 30}{KEY} it is, I think"]
)
def test_no_reason_shows_a_key_or_a_part_of_it(check, output):
    verdict = gate(check, [row | {"input": "Key?"} for row in numbered(output)])
    report = str(verdict) + verdict.to_json()
    assert verdict.status == "fail"
    assert not [KEY[n : n + 8] for n in range(len(KEY) - 7) if KEY[n : n + 8] in report]


def test_a_key_is_masked_in_a_failed_assertion():
    with pytest.raises(AssertionError, match=r"Use sk-\*\*\*\*"):
        lg.assert_passes(f"Use {KEY}", lg.checks.IsJson())
