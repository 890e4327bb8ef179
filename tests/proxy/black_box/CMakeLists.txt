# The real binary, between real clients and servers.
seawall_scripts(proxy abuse addresses answers defaults destinations memory patience privacy request_log run_command soak stored_answers tcp valid websocket)
