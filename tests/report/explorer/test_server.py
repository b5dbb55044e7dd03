import shutil
import signal
import subprocess
import sys
from urllib.request import ProxyHandler, build_opener

import pytest

from ir_lab.report.explorer.server import _is_ours


def test_the_command_listens_on_loopback_and_ends_cleanly_on_ctrl_c(study):
    command = [sys.executable, "-m", "ir_lab", "serve", study.folder, "--port", "0"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background jobs inherit an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            address = process.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:")
            with build_opener(ProxyHandler({})).open(f"{address}search?q=zzz") as response:
                assert b"No results." in response.read()
        finally:
            process.send_signal(signal.SIGINT)
        _, said = process.communicate(timeout=60)

    assert process.returncode == 0
    assert said == f"Serving {study.folder} until you press Ctrl-C, at:\n"


def test_a_busy_port_and_a_folder_that_is_no_study_are_clear_errors(cli, site, study, tmp_path):
    busy, empty = (
        cli("serve", *a) for a in ([study.folder, "--port", site.port], [tmp_path, "--port", 0])
    )

    assert (busy.code, empty.code) == (2, 2)
    assert f"port {site.port} is in use; give another with --port" in busy.err
    assert "is not a study" in empty.err


@pytest.mark.parametrize("path", ["/", "/complete?q=w", "/explorer.js", "/report.html", "/none"])
def test_a_foreign_host_gets_nothing(site, path):
    for host in (
        "example.test",
        "localhost.example.test",
        "127.0.0.1.example.test",
        "a@localhost",
        "",
    ):
        response = site.fetch(path, host=host)
        assert (response.status, response.text) == (
            400,
            "Use the address that ir-lab serve printed.\n",
        )


def test_this_machine_is_welcome_by_any_of_its_names(site):
    for host in ("localhost", f"LOCALHOST:{site.port}", "127.0.0.1:9", "[::1]:9"):
        assert site.fetch("/", host=host).status == 200


def test_an_open_server_takes_addresses_but_no_foreign_name():
    hosts = ("192.0.2.1:80", "lab", "example.test")
    assert [_is_ours(host, name="Lab", private=False) for host in hosts] == [True, True, False]
    assert not _is_ours(hosts[0], name="127.0.0.1", private=True)


@pytest.mark.parametrize("path", ["/", "/none", "/topic?topic=none"])
def test_every_page_forbids_other_sites(site, path):
    policy = site.fetch(path).getheader("Content-Security-Policy")
    sources = {source for rule in policy.split("; ") for source in rule.split()[1:]}
    assert policy.startswith("default-src 'none'") and sources == {"'none'", "'self'"}


def test_no_path_reaches_a_file(site, project):
    escapes = ("/../study.toml", "/%2e%2e/study.toml", "/report.html/../../study.toml")
    for path in (*escapes, "/study.json", "/layout.html", f"/{project}/study.toml"):
        assert site.fetch(path).status == 404


def test_the_report_is_served_in_a_sandbox_unless_it_links_out(serve, study, tmp_path):
    folder = shutil.copytree(study.folder, tmp_path / "study")
    client = serve(folder)
    (tmp_path / "private").write_text("private")
    (folder / "report.html").symlink_to(tmp_path / "private")

    assert client.fetch("/report.html").status == 404
    assert "/report.html" not in client.text()
    (tmp_path / "private").replace(folder / "report.html")
    response = client.fetch("/report.html")
    assert (response.text, "/report.html" in client.text()) == ("private", True)
    assert response.getheader("Content-Security-Policy").startswith("sandbox ")


@pytest.mark.parametrize("how", ["link", "dots"])
def test_a_study_that_points_outside_itself_is_refused(how, cli, study, forge, tmp_path):
    folder = shutil.copytree(study.folder, tmp_path / "study")
    topics = folder / "collections/words/topics.tsv"
    shutil.copy(topics, tmp_path / "outside.tsv")
    if how == "link":
        topics.unlink()
        topics.symlink_to(tmp_path / "outside.tsv")
    else:
        forge(folder, lambda own: own["collections"]["words"].update(topics="../outside.tsv"))

    refused = cli("serve", folder, "--port", 0)
    assert (refused.code, "outside the study" in refused.err) == (2, True)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("/?system=none", "choose from dirichlet"),
        ("/?measure=none", "choose from nDCG@10, AP"),
        ("/?page=two", "whole number"),
        ("/topic?topic=99", "no scored topic"),
        ("/document?id=none&topic=1", "has no document"),
        (f"/search?q={'a' * 2001}", "up to 2,000 characters"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistaken_address_gets_a_message(site, target, message):
    response = site.fetch(target)
    assert (response.status, message in response.text) == (400, True)


@pytest.mark.parametrize("query", ["the of", "?!", "\0", "zzz"])
def test_a_query_with_no_known_terms_troubles_no_system(site, study, query):
    for system in study.systems():
        assert "No results." in site.text("/search", q=query, system=system)
        assert "not retrieved" in site.text("/document", q=query, id="d1", system=system)
    site.text("/complete", q=query)
