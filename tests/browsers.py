"""Helpers for the tests that drive Chromium."""

import base64
import csv

DROP_SCRIPT = """(files) => {
    const dataTransfer = new DataTransfer();
    for (const [name, content] of files) dataTransfer.items.add(new File([Uint8Array.fromBase64(content)], name));
    document.getElementById("drop").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


def upload_file(page, field, content, name="upload"):
    page.set_input_files(field, {"name": name, "mimeType": "application/octet-stream", "buffer": content})


def drop_files(page, content_by_name):
    page.evaluate(
        DROP_SCRIPT, [(name, base64.b64encode(content).decode()) for name, content in content_by_name.items()]
    )


def download_csv(page):
    with page.expect_download() as download:
        page.locator("#download").click()
    return download.value


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
