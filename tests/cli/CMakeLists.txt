seawall_scripts(cli commands)
