"""The shell commands of docs/mail.md, run as they stand."""

import mailbox
import os
import re
import subprocess
import sys
from pathlib import Path

import plainbayes as pb

ROOT = Path(__file__).parents[3]
PAGE = (ROOT / "docs" / "mail.md").read_text("utf-8")
LUNCH = b"From: plot3@allotments.example\nSubject: Re: Open day\n\nI can bring the key on Friday.\n"


def test_the_recipe_sorts_new_mail_and_loses_none(tmp_path):
    def shell(script, given=b""):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = os.environ | {"HOME": str(tmp_path), "PATH": path}
        done = subprocess.run(
            ["sh", "-ec", script], input=given, env=environment, capture_output=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    def delivered(folder):
        return sorted(path.read_bytes() for path in Path(folder, "new").iterdir())

    Path("examples").symlink_to(ROOT / "examples")
    for folder, label in (("Maildir", "ham"), ("Maildir/.Junk", "spam")):
        box = mailbox.Maildir(folder)
        for message in mailbox.mbox(f"examples/data/mail/{label}.mbox"):
            seen = mailbox.MaildirMessage(message)
            seen.set_subdir("cur")
            box.add(seen)
    first, recipe = (
        "\n".join(re.findall(r"^```sh\n(.*?)^```", text, re.S | re.M))
        for text in PAGE.split("## In front of a mailbox")
    )
    printed = shell(f"{first}\nrm mail.pbayes\n{recipe}")
    assert re.search(r"^```text\n(.*?)^```", PAGE, re.S | re.M)[1] in printed
    assert pb.load("mail.pbayes").class_count_.tolist() == [11, 10]

    offer = Path("examples/data/offer.eml").read_bytes().replace(b"your cash", b"your prize")
    shell("~/deliver", b"From sales@offers.example Fri Mar 15 09:00:00 2024\n" + offer)
    shell("~/deliver", LUNCH)
    assert (delivered("Maildir"), delivered("Maildir/.Junk")) == ([LUNCH], [offer])
    shell("rm ~/mail.pbayes; ~/deliver", offer)
    assert delivered("Maildir") == sorted([LUNCH, offer])
