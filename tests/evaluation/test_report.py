import re
import shutil
import subprocess

import pandas as pd
import pytest

from graphrec_torch.evaluation.experiments.report import Report, Section

# Puts into the title each word of a table that the browser laid out on more than one line.
FIND_BROKEN_WORDS = r"""<script>
const broken = [];
for (const {firstChild: text} of document.querySelectorAll("th, td"))
  for (const word of text.data.matchAll(/\S+ ± \S+|\w+/g)) {
    const range = new Range();
    range.setStart(text, word.index);
    range.setEnd(text, word.index + word[0].length);
    if (range.getClientRects().length > 1) broken.push(word[0]);
  }
document.title = `broken: [${broken}]`;
</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs a browser")
def test_a_browser_breaks_no_word_or_figure_of_a_wide_table(tmp_path):
    row = {"algorithm": "adsorption", "difference": "+9,002 ± 3,744", "settings": "long " * 200}
    table = pd.DataFrame([row])
    report = Report("wide", "Wide", {}, [Section("table", "Hits", "", table, table=table)])
    page = report.write(tmp_path, {}, {})
    page.write_text(page.read_text("utf-8") + FIND_BROKEN_WORDS, "utf-8")
    offline = "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"
    options = "--headless", "--no-sandbox", f"--user-data-dir={tmp_path / 'profile'}", *offline
    command = ["chromium", *options, "--dump-dom", page.as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    assert re.findall("<title>(.*)</title>", shown) == ["broken: []"]
