// The API reference. A field that its reader leaves alone is not sent.

const spec = await (await fetch("openapi.json")).json();
// Swagger UI would fill each field with a sample of its type: "string" as the transcript, and 0 as the channel.
for (const [name, schema] of Object.entries(spec.components.schemas)) {
  if (!name.endsWith("Form")) continue;
  for (const field of Object.values(schema.properties)) field.example = field.default ?? "";
}

function removeEmptyFields(request) {
  if (request.body instanceof FormData) {
    for (const [name, value] of [...request.body]) if (value === "") request.body.delete(name);
  }
  return request;
}

SwaggerUIBundle({
  spec: { ...spec, servers: [{ url: new URL(".", location).href.slice(0, -1) }] },
  dom_id: "#reference",
  validatorUrl: null,
  requestInterceptor: removeEmptyFields,
});
