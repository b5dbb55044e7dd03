"""The explorer in Chromium. The `page` fixture fails a test at any console error."""

import json

import pytest
from playwright.sync_api import expect

import ir_lab as ir
from ir_lab.core.checksums import checksum

SCRIPT = "<script>alert(1)</script><img/src=x/onerror=alert(2)>\"'&amp;{{7*7}}"


def texts(within, selector):
    return [text.strip() for text in within.locator(selector).all_text_contents()]


def numbers(within, selector):
    return [float(text.replace("−", "-").replace(",", "")) for text in texts(within, selector)]


def go(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def test_topics_are_sorted_by_where_a_system_loses(page, site, study):
    runs = {name: study.run(name) for name in ("rm3", "bm25")}
    report = ir.evaluate(study.qrels(), runs, "AP")
    gains = report.values["rm3"]["AP"] - report.values["bm25"]["AP"]
    by_topic = dict(zip(report.topic_ids, gains, strict=True))

    page.goto(site.url())
    page.get_by_label("System").select_option("rm3")
    page.get_by_label("Measure").select_option("AP")
    with page.expect_navigation():
        page.get_by_role("button", name="Show").click()

    shown = [by_topic[topic_id] for topic_id in texts(page, ".topics .id")]
    assert shown == pytest.approx(sorted(gains)) and shown[0] < 0
    assert numbers(page, ".topics td:nth-child(4)") == pytest.approx(shown, abs=1e-4)
    assert numbers(page, ".tally b") == [sum(gains < 0), sum(gains == 0), sum(gains > 0)]


def test_two_rankings_show_grades_rank_changes_and_marks(page, site, study):
    ours, theirs = (study.run(name).hits("3") for name in ("rm3", "bm25"))
    other_rank = {hit.doc_id: hit.rank for hit in theirs}
    page.goto(site.url("/topic", topic="3", system="rm3"))
    left, right = page.locator(".ranking").all()

    assert texts(left, ".facts bdi") == [hit.doc_id for hit in ours[:10]]
    assert texts(right, ".facts bdi") == [hit.doc_id for hit in theirs[:10]]
    for hit, shown in zip(ours, texts(left, ".move"), strict=False):
        gain = other_rank.get(hit.doc_id, float("inf")) - hit.rank
        assert shown.startswith(
            {0: "=", float("inf"): "only"}.get(gain, f"{'▼▲'[gain > 0]} {abs(gain)},")
        )
    assert texts(right, "[data-doc=d3] .grade") == ["grade 2"]
    assert set(texts(right, "mark")) == set(study.topics().to_dict()["3"].split())
    assert set() < set(texts(left, "ol mark.added")) <= set(texts(left, ".expansion mark"))
    shared = {hit.doc_id for hit in ours[:10]} & {hit.doc_id for hit in theirs[:10]}
    assert page.locator(".links path").count() == len(shared)


def test_a_document_shows_each_terms_part_or_why_not(page, site, study):
    hit = study.run("rm3").hits("3")[0]
    page.goto(site.url("/document", topic="3", id=hit.doc_id, system="rm3", against="fused"))

    assert sum(numbers(page, ".parts tbody td:last-child")) == pytest.approx(hit.score, abs=1e-3)
    assert page.locator(".parts mark.added").count() > 0
    assert "it fuses 2 rankings" in page.locator(".account .notice").inner_text()


def test_every_view_is_reached_by_keys_and_has_its_own_address(page, site, study):
    page.goto(site.url())
    order = texts(page, ".topics .id")
    for key in "jjjk":
        page.keyboard.press(key)
    go(page, "Enter")
    assert texts(page, ".eyebrow bdi") == [order[1]]
    go(page, "n")
    go(page, "]")
    for key in "jjl":
        page.keyboard.press(key)
    go(page, "Enter")
    assert texts(page, ".about .id") == [study.run("bm25").hits(order[2])[11].doc_id]

    shown = page.inner_text("main")
    page.goto(page.url)
    assert page.inner_text("main") == shown
    go(page, "u")
    go(page, "u")
    page.keyboard.press("/")
    page.keyboard.type(study.topics().texts[5])
    go(page, "Enter")
    assert texts(page, ".topics .id") == ["5"]


def test_a_topic_is_edited_by_typing_straight_after_the_slash(page, site, study):
    page.goto(site.url("/topic", topic="3"))
    go(page, "/")
    page.keyboard.type(" test")  # t and s would otherwise leave the page
    expect(page.get_by_label("Query")).to_have_value(f"{study.topics().to_dict()['3']} test")


def test_a_bracket_that_is_typed_with_option_turns_the_page(page, site):
    page.goto(site.url("/topic", topic="3"))
    go(page, "Alt+]")
    assert texts(page, ".rank")[0] == "11"


def test_a_new_query_is_completed_searched_and_drawn(page, site, index):
    page.goto(site.url(system="learned"))
    go(page, "s")
    expect(page.get_by_label("Query")).to_be_focused()
    page.keyboard.type("zzz w5")
    expect(page.locator(".completions a").last).to_contain_text("zzz w5")
    query = page.locator(".completions a").nth(1).inner_text()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowDown")
    go(page, "Enter")

    found = [hit.doc_id for hit in ir.Retrieve(index, k=30).search(query)]
    learned, bm25 = (texts(column, ".facts bdi") for column in page.locator(".ranking").all())
    assert bm25 == found[:10] and set() < set(learned) <= set(found)
    assert "in no document" in page.inner_text("#terms")
    assert (
        numbers(page, "#terms td:nth-child(3)") == index.term_stats(query.split()[1:])[1].tolist()
    )
    widths = [bar.bounding_box()["width"] for bar in page.locator("#suggested rect").all()]
    by_cf = sorted(zip(numbers(page, "#suggested td:nth-child(3)"), widths, strict=True))
    assert [width for _, width in by_cf] == sorted(widths) and min(widths) < max(widths)

    word = texts(page, "#suggested bdi")[0]
    page.locator("#suggested a").first.click()
    expect(page.get_by_label("Query")).to_have_value(f"{query} {word}")


def test_markup_stays_text_and_odd_ids_link_correctly(page, serve, small_study, forge):
    doc_ids = ["..", "a/../b?c=d&id=e#f", "%2F+", SCRIPT]
    topic_id, name = f"../?#{SCRIPT}", f"a/b?c#d {SCRIPT}"
    documents = {doc_id: f"wing {SCRIPT} {n}" for n, doc_id in enumerate(doc_ids)}
    folder = small_study(documents, {topic_id: f"wing {SCRIPT}"}, {topic_id: {SCRIPT: 1}})

    def rename(manifest):  # `ir-lab run` would refuse the name, but a study can come from anyone
        entry = manifest["collections"]["main"]
        entry["systems"][name] = entry["systems"].pop("dirichlet") | {"pipeline": SCRIPT}
        report = folder / entry["report"]
        report.write_text(report.read_text().replace('"dirichlet"', json.dumps(name)))
        manifest["files"][entry["report"]] = checksum(report)

    forge(folder, rename)
    page.goto(serve(folder).url())
    assert texts(page, "h1 bdi") == [name, "bm25"]
    page.locator(".topics a").click()
    expect(page.locator("h1")).to_have_text(f"wing {SCRIPT}")
    assert texts(page, ".eyebrow bdi") == [topic_id]
    assert all(f"wing {SCRIPT}" in snippet for snippet in texts(page, ".snippet"))
    for doc_id in doc_ids:
        page.locator(".ranking").first.get_by_role("link", name=doc_id, exact=True).click()
        expect(page.locator(".text")).to_have_text(documents[doc_id])
        assert texts(page, ".account h2 bdi") == [name, "bm25"]
        assert page.locator("main script, main img").count() == 0
        page.locator(".eyebrow a").click()
    page.get_by_text("Edit the query").click()
    expect(page.get_by_label("Query")).to_have_value(f"wing {SCRIPT}")


@pytest.mark.parametrize(
    ("language", "query", "text", "marks", "direction"),
    [
        ("ja", "図書館", "東京の図書館は大きい。", ["図書館"], "ltr"),
        ("ar", "مدير", "قال" + " BM25" * 9 + " المدير شيئا.", ["المدير"], "rtl"),
    ],
)
def test_other_scripts_keep_their_direction_and_language(
    language, query, text, marks, direction, page, serve, small_study
):
    client = serve(small_study({"a": text}, {"1": query}, {"1": {"a": 1}}, language=language))
    looks = (
        "e => [getComputedStyle(e).direction, e.lang, getComputedStyle(e).unicodeBidi != 'normal']"
    )
    for path, selector in {
        "/": ".topics a span",
        "/topic": ".snippet",
        "/document": ".text",
    }.items():
        page.goto(client.url(path, topic="1", id="a"))
        assert page.locator(selector).first.evaluate(looks) == [direction, language, True]
    assert (texts(page, ".text"), texts(page, ".text mark")) == ([text], marks)


def test_no_page_is_wider_than_a_phone(page, site):
    page.set_viewport_size({"width": 390, "height": 800})
    topic = {"topic": "3", "id": "d3"}
    for path, given in {
        "/": {},
        "/topic": topic,
        "/document": topic,
        "/search": {"q": "w" * 200},
    }.items():
        page.goto(site.url(path, system="rm3", **given))
        assert page.evaluate("document.documentElement.scrollWidth") == 390

    page.goto(site.url("/topic", topic="3", sort="topic"))
    assert len({arrow.bounding_box()["y"] for arrow in page.locator(".choices a").all()}) == 1


def test_the_studys_report_opens_from_the_explorer(page, serve, small_study):
    folder = small_study({"a": "wing"}, {"1": "wing", "2": "wings"}, {t: {"a": 1} for t in "12"})
    ir.study_report(folder).write(folder / "report.html")
    page.goto(serve(folder).url())
    with page.expect_navigation():
        page.get_by_role("link", name="Report").click()
    expect(page.locator("table").first).to_contain_text("dirichlet")
