"""The two kinds of HTML report. They stand apart from their writer, which is slow to import."""

from osprey_env.support.outputs import FileKind, starts_with


def _page_titled(title: str) -> FileKind:
    start = rf"<!doctype html>.*<title>Osprey {title}</title>\s+<style>\s+:root {{ --ink:"
    return FileKind(f"Osprey's report of a {title}", starts_with(start.encode()))


TOURNAMENT_REPORT, REVIEW_REPORT = map(_page_titled, ("tournament", "review"))
