from servers import (
    begin_upload,
    parse_problem,
    post_form,
    read_status,
    run_server,
)


def test_api_key_is_checked_before_the_body_is_read(fake_registry):
    with run_server(fake_registry, api_key="sesame") as client:
        assert read_status(begin_upload(client.base_url, 1_000_000)) == 401
        for headers in ({}, {"Authorization": "Bearer sesam"}, {"X-API-Key": "sésame".encode()}):
            assert parse_problem(post_form(client, "/sincerity", headers=headers)) == (401, "unauthorised")
        for headers in ({"Authorization": "Bearer sesame"}, {"X-API-Key": "sesame"}):
            assert post_form(client, "/sincerity", headers=headers).status_code == 200
        paths = ["/", "/healthz", "/readyz", "/web/page.js", "/models", "/metrics"]
        assert [client.get(path).status_code for path in paths] == [200, 200, 200, 200, 401, 401]
        assert client.get("/openapi.json").json()["security"] == [{"key": []}]
