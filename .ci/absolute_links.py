"""Point a Markdown file's relative links and images at one commit on GitHub, as PyPI requires."""

import re
import sys
from pathlib import Path

RELATIVE_LINK = re.compile(r"(?P<label>(?P<image>!?)\[[^]]*])\((?P<path>(?![a-z]+:|#)[^)\s]+)\)")


def make_links_absolute(text: str, repository: str, commit: str) -> str:
    def replace_link(link: re.Match[str]) -> str:
        if link["image"]:
            root = f"https://raw.githubusercontent.com/{repository}/{commit}"
        else:
            root = f"https://github.com/{repository}/blob/{commit}"
        return f"{link['label']}({root}/{link['path']})"

    return RELATIVE_LINK.sub(replace_link, text)


if __name__ == "__main__":
    path, repository, commit = Path(sys.argv[1]), *sys.argv[2:]
    path.write_text(make_links_absolute(path.read_text("utf-8"), repository, commit), "utf-8")
