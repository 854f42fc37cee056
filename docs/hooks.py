"""Put SECURITY.md, which belongs at the repository's root, into the site as well."""

from pathlib import Path

from mkdocs.structure.files import File


def on_files(files, config):
    text = (Path(config.docs_dir).parent / "SECURITY.md").read_text(encoding="utf-8")
    files.append(File.generated(config, "SECURITY.md", content=text.replace("](docs/", "](")))


def on_page_markdown(markdown, **_):
    return markdown.replace("../SECURITY.md", "SECURITY.md")
