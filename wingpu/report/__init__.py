"""Reports for people and programs: terminal, JSON, JUnit XML, CSV and HTML."""
