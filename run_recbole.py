"""RecBole's script of this name, with the plugin's models. The same as `cdr train`."""

import sys

from recbole_cdr_plugin.cli import run

if __name__ == "__main__":
    run(["train", *sys.argv[1:]])
