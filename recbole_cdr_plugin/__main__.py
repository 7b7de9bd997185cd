from recbole_cdr_plugin.cli import run

if __name__ == "__main__":
    run()
