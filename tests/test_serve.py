import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from browser import opened
from PIL import Image
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families
from serving import FORM, form, serving
from support import edit_json, encoded, letter, refusal

from edgekit import Predictor
from edgekit.data.generated import LABELS

BEH = encoded(255 - letter("ب", 96))
TOKEN = "a-token-that-is-long-enough"


@pytest.fixture(scope="module")
def served():
    with serving() as running:
        yield running


def test_a_body_or_a_form_is_answered_as_predict_would(served):
    expected = Predictor.load().predict(BEH, top=2).record()
    for body, headers in ((BEH, {}), (iter([BEH[:50], BEH[50:]]), {}), (form(a=BEH), FORM)):
        status, reply = served.ask("/predict?top=2", body, **headers)
        assert (status, reply["label"]) == (200, "ب")
        assert expected.items() <= reply.items()
    status, reply = served.ask(
        "/predict", form(a=BEH, b=b"junk", c=encoded(letter("ل"), "BMP")), **FORM
    )
    assert [(each["name"], each.get("label")) for each in reply["results"]] == [
        ("a", "ب"),
        ("b", None),
        ("c", "ل"),
    ]


@pytest.mark.parametrize(
    ("path", "body", "headers", "status", "cause"),
    [
        ("/predict", b"", {}, 422, "empty"),
        ("/predict", b"junk", {}, 422, "not an image"),
        ("/predict", b"/etc/hostname", {}, 422, "not an image"),
        ("/predict", BEH[:200], {}, 422, "cut off"),
        ("/predict", encoded(Image.new("L", (64, 64))), {}, 422, "blank"),
        ("/predict", b"junk", FORM, 400, "form"),
        ("/predict", b"junk", {"Content_Type": "multipart/form-data"}, 400, "boundary"),
        ("/predict?top=x", BEH, {}, 400, "top=3"),
        ("/predict", None, {}, 405, "POST an image"),
        ("/nothing", None, {}, 404, "POST an image"),
        ("/predict", BEH, {"Host": "elsewhere.invalid"}, 403, "localhost"),
        ("/health", None, {"Host": "127.0.0.1.invalid"}, 403, "localhost"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_junk_gets_the_cause(served, path, body, headers, status, cause):
    got, reply = served.ask(path, body, **headers)
    assert (got, cause in reply["error"]) == (status, True)


def test_clients_at_once_each_get_their_own_answer_and_are_counted(served):
    def answered():
        families = text_string_to_metric_families(served.ask("/metrics")[1])
        samples = [sample for family in families for sample in family.samples]
        return sum(s.value for s in samples if s.name == "edgekit_image_seconds_count")

    # BMP files go to the other thread.
    images = [
        encoded(letter(label, 64, n), kind)
        for label in LABELS
        for n in range(15)
        for kind in ("PNG", "BMP")
    ]
    expected, before = [each.record() for each in map(Predictor.load().predict, images)], answered()
    with ThreadPoolExecutor(16) as clients:
        replies = list(clients.map(lambda image: served.ask("/predict", image)[1], images))
    assert all(want.items() <= got.items() for want, got in zip(expected, replies, strict=True))
    assert answered() - before == len(images)
    assert (
        served.ask("/health")[1].items()
        >= {"release": None, "bundle": "letters", "plan": "default"}.items()
    )


def test_any_other_address_needs_a_token_and_a_taken_port_is_named(served):
    # Both are refused before any socket is made.
    assert "needs a token" in refusal("serve", "--listen", "0.0.0.0", timeout=30)
    short = os.environ | {"EDGEKIT_TOKEN": "1234"}
    assert "16 or more" in refusal("serve", "--port", 0, env=short, timeout=30)
    assert "already in use" in refusal("serve", "--port", served.port, timeout=30)


def test_with_a_token_only_its_holders_are_answered_and_the_page_asks_for_it(tmp_path):
    (tmp_path / "token").write_text(f"{TOKEN}\r\n", "utf-8-sig")
    with serving("--token-file", tmp_path / "token") as guarded:
        for path, body in (("/predict", BEH), ("/health", None), ("/metrics", None)):
            tries = ("", "Bearer wrong", f"Bearer {TOKEN}")
            assert [guarded.ask(path, body, Authorization=t)[0] for t in tries] == [401, 401, 200]
        with opened(guarded.url) as page:
            page.get_by_label("Token").fill(TOKEN)
            page.keyboard.press("Enter")
            expect(page.locator("#about")).to_contain_text("letters")
            assert "401" in page.errors.pop()


def draw(page, *strokes):
    box = page.locator("#pad").bounding_box()
    for stroke in strokes:
        for index, (x, y) in enumerate(stroke):
            page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=4)
            if not index:
                page.mouse.down()
        page.mouse.up()


BOWL = ((0.8, 0.35), (0.82, 0.52), (0.7, 0.56), (0.3, 0.56), (0.2, 0.52), (0.2, 0.37))


def test_a_letter_that_is_drawn_in_a_browser_comes_back(served):
    with opened(served.url) as page:
        draw(page, BOWL, [(0.5, 0.7)])
        expect(page.locator("#top bdi").first).to_have_text("ب")
        expect(page.locator("#detail")).to_contain_text(" ms")
        page.get_by_role("button", name="Clear").click()
        expect(page.locator("#top li")).to_have_count(0)


def test_a_finger_draws_on_a_phone(served):
    phone = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
    with opened(served.url, **phone) as page:
        box, touch = page.locator("#pad").bounding_box(), page.context.new_cdp_session(page)
        for kind, ys in (("Start", [60]), ("Move", [150]), ("Move", [260]), ("End", [])):
            points = [{"x": 180, "y": box["y"] + y} for y in ys]
            touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
        expect(page.locator("#top bdi").first).to_have_text("ا")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_dropped_photo_is_answered_and_a_label_stays_text(own_bundle):
    edit_json(own_bundle / "manifest.json", lambda m: m["labels"].__setitem__(1, "<b>=1+1"))
    drop = """bytes => { const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], "a.png"));
        document.dispatchEvent(new DragEvent("drop", {dataTransfer})); }"""
    with serving("--bundle", own_bundle) as mine, opened(mine.url) as page:
        page.evaluate(drop, list(BEH))
        expect(page.locator("#top bdi").first).to_have_text("<b>=1+1")
        assert page.locator("b").count() == 0
