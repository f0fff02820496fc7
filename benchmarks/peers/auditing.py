"""Run cleanvision with its defaults on a folder, and write its findings under Lookalike's names."""

import json
import os
import sys
from pathlib import Path

os.environ["TQDM_DISABLE"] = "1"

from cleanvision import Imagelab

ISSUES = {
    "blurry": "blurry",
    "dark": "dark",
    "light": "bright",
    "low_information": "blank",
    "odd_size": "tiny",
    "near_duplicates": "duplicate",
    "exact_duplicates": "duplicate",
}

if __name__ == "__main__":
    folder, out = sys.argv[1:]
    lab = Imagelab(data_path=folder, verbose=False)
    lab.find_issues({issue: {} for issue in ISSUES}, verbose=False)
    found = [
        (path, ours)
        for theirs, ours in ISSUES.items()
        for path in lab.issues.index[lab.issues[f"is_{theirs}_issue"]]
    ]
    Path(out).write_text(json.dumps(found))
