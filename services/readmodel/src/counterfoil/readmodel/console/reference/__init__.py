"""The API reference, rendered from the services' own OpenAPI and AsyncAPI documents."""
