import pytest

from support import answer


@pytest.mark.parametrize(
    ("output", "source", "expected"),
    [
        ("50 Euro", "12,50 Euro", "no"),
        ("12 Euro", "12,50 Euro", "no"),
        ("12.5 Euro", "12,50 Euro", "yes"),
        ("500", "12 500", "no"),
        ("500", "12\u202f500", "no"),
        ("500", "12'500", "no"),
        ("12,500", "12 500", "yes"),
        ("250", "1.250,50", "no"),
        ("1.250,50", "1250,50", "yes"),
        ("1,250.50", "1 250,50", "yes"),
        ("1250", "1.250 Stück zu 3,50 Euro", "yes"),
        ("1250", "1.250 kg", "no"),
        ("1.250", "1.250 Stück zu 3,50 Euro", "yes"),
        ("50", "[12,50]", "yes"),
        ("555 123 4567", "555-123-4567", "yes"),
        ("4-15", "four to fifteen", "yes"),
        ("25", "Twenty-five", "yes"),
        ("20", "twenty-five", "no"),
        ("2", "two hundred and six", "no"),
        ("3,206", "three thousand two hundred and six", "yes"),
        ("6", "sixty", "no"),
        ("1", "someone", "no"),
        ("-20", "minus 20", "yes"),
        ("minus 20", "-20", "yes"),
        ("-20", "minus twenty", "yes"),
        ("20 degrees", "minus 20 degrees", "no"),
        ("-20", "100 minus 20", "no"),
        ("The iPhone 15 has 128 GB", "iPhone 15 128 GB", "yes"),
        ("The iPhone 15 128GB", "iPhone 15, 128GB", "yes"),
        ("It was 120", "Q1 120\nQ2 135", "yes"),
        ("Bob is 34 and has 7", "name,age,n\nBob,34,7", "yes"),
        ("1000 users", "1,000 users. See items 1,2", "yes"),
        ("1.250,00 Euro", "1.250 Euro", "yes"),
        ("1,25 Euro", "1.250 Euro", "no"),
        ("**-20**", "20", "no"),
        ("20", "It is –20", "no"),
        ("-20", "気温は-20度", "yes"),
        ("10€-20€", "from 10€ to 20€", "yes"),
        ("5 mg", "Take .5 mg", "no"),
        ("0.5 mg", "Take .5 mg", "yes"),
        ("11 cups", "1½ cups", "no"),
        ("5 million", "5 billion", "no"),
        ("5,000,000 or $5M", "5 million", "yes"),
        ("5 million", "Revenue in millions: 5", "yes"),
    ],
)
def test_a_number_is_grounded_by_its_whole_value(output, source, expected):
    assert answer({"type": "grounded", "unit": "numbers"}, output, contexts=[source]) == expected


@pytest.mark.parametrize(
    ("output", "source", "expected"),
    [
        ("詳しくはhttps://example.jp/helpをご覧ください。", "https://example.jp/help", "yes"),
        ("https://example.jp/help", "案内はexample.jp/helpにあります", "yes"),
        ("请访问https://example.cn/a/12了解，谢谢", "https://example.cn/a/12", "yes"),
        ("https://example.jp/faqをご覧ください", "https://example.jp/help", "no"),
        ("https://example.jp/JR西日本", "https://example.jp/JR東日本", "no"),
        ("https://example.org/Mercury_(planet)", "https://example.org/Mercury_(element)", "no"),
        (
            "“https://example.org/x”—or https://example.org/x！どうぞ",
            "|https://example.org/x|",
            "yes",
        ),
        ("https://example.jp/wiki/大阪", "https://example.jp/wiki/東京", "no"),
        ("https://example.jp/wiki/東京をご覧ください", "https://example.jp/wiki/東京", "yes"),
    ],
)
def test_a_url_ends_where_unspaced_text_begins(output, source, expected):
    assert answer({"type": "grounded", "unit": "urls"}, output, contexts=[source]) == expected
