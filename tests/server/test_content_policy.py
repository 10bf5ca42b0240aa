def test_pages_and_errors_allow_only_this_servers_scripts(client, db):
    for address in ("/", "/s/unknown/"):
        policy = client.get(address)["Content-Security-Policy"]
        assert {"default-src 'self'", "frame-ancestors 'none'"} <= set(policy.split("; "))
