def pytest_addoption(parser):
    parser.addoption("--full-grid", action="store_true", help="The default grid, not --quick's.")
