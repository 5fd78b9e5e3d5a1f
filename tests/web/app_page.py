"""What a visitor does on the app's page."""

import json

SPACE_ID = "someone/ner_schemes_metric"
ANSWER, SECTIONS = ".answer:visible", ".sections:visible"
ERROR = f"{ANSWER} [role=alert]"


def expect(locator):
    from playwright.sync_api import expect

    return expect(locator)


def shows(page, selector, text):
    expect(page.locator(selector).first).to_contain_text(text)


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()


def copy_example(page):
    """Copy the example into the boxes, and wait for the server's reply, which replaces every field."""
    press(page, "Copy into the boxes")
    expect(page.get_by_role("radio", name="My own data")).to_be_checked()


def upload(page, widget, *paths):
    page.set_input_files(f"#{widget} input[type=file]", list(paths))
    page.wait_for_selector(f"#{widget} .file-preview")


def download(page, name):
    with page.expect_download() as started:
        press(page, name)
    assert started.value.suggested_filename == name
    return started.value.path().read_bytes().decode()


def box(page, name):
    return page.get_by_role("textbox", name=name).first


def paste(page, references, predictions):
    box(page, "References").fill(references)
    box(page, "Predictions").fill(predictions)


def unfold(page, name="More options"):
    page.get_by_role("button", name=name).click()


def dropdown(page, name):
    return page.get_by_role("combobox", name=name, exact=True)


def pick(page, name, value):
    """Choose from one of a section's lists, and wait until the server has drawn that choice."""
    dropdown(page, name).select_option(value)
    dropdown(page, name).locator(f'option[selected][value="{value}"]').wait_for(state="attached")


def reproduced(page):
    """Return the result of the app's Python script, after checking it against the screen and the download.

    The script runs on the installed library, since loading the Space's copy is slow. One test does load that.
    """
    press(page, "In Python")
    loading = f'import evaluate\n\nner_schemes = evaluate.load("{SPACE_ID}")'
    exec(download(page, "scores.py").replace(loading, "import ner_schemes"), names := {})
    assert names["result"] == json.loads(download(page, "scores.json"))
    shows(page, ".headline", f"F1 {100 * names['result']['strict']['f1']:.2f}")
    return names["result"]


def is_on_screen(page, locator):
    place = locator.first.bounding_box()
    return place["y"] >= 0 and place["y"] + place["height"] <= page.viewport_size["height"] + 1
