"""All that knows pyinfra: connectors, inventories, facts, operations, and every workaround."""
