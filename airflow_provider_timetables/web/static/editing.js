// An edit takes two requests. The first gives its effect, and the second confirms that very effect.
(() => {
  const byId = (id) => document.getElementById(id);
  let request = null;
  let confirms = null;
  let undo = null;
  let title = "";
  // Rises whenever an answer that is under way stops being about what the form holds.
  let version = 0;

  function present(effects = [], fingerprint = null, error = "") {
    version += 1;
    confirms = fingerprint;
    byId("edit-title").textContent = title;
    const item = (text) => Object.assign(document.createElement("li"), { textContent: text });
    byId("edit-effects").replaceChildren(...effects.map(item));
    Object.assign(byId("edit-error"), { textContent: error, hidden: !error });
    byId("edit-submit").textContent = confirms ? "Confirm" : "Show the effect";
  }

  function open(text, wanted, withFields) {
    const { zone } = byId("header").dataset;
    request = { zone, ...wanted };
    byId("edit").querySelector("form").reset();
    byId("edit").querySelector("[data-zone-name]").textContent = zone;
    title = text;
    for (const label of byId("edit-fields").children) {
      const field = label.querySelector("input, textarea");
      // A row that is changed in place keeps its label.
      const keepsLabel = field.name === "label" && request.rows;
      label.hidden = field.disabled = !withFields || !!keepsLabel || !label.dataset.actions.split(" ").includes(request.action);
      if (!field.disabled) field.value = request[field.name] ?? "";
    }
    present();
    byId("edit").showModal();
    if (!byId("edit-fields").querySelector("[required]:enabled")) send();
  }

  function filledIn() {
    const params = [...byId("edit").querySelectorAll("[data-param]:enabled")].map((one) => [one.dataset.param, one.value]);
    const fields = Object.fromEntries(new FormData(byId("edit").querySelector("form")));
    return { ...request, ...fields, params: Object.fromEntries(params), confirms };
  }

  async function post(body) {
    try {
      const headers = { "Content-Type": "application/json" };
      const response = await fetch(`${location.pathname}/edits`, { method: "POST", headers, body: JSON.stringify(body) });
      return await response.json();
    } catch {
      return { error: `Airflow does not answer.${body.confirms ? " The edit may have been made: look before you repeat it." : ""}` };
    }
  }

  async function send() {
    const [body, sentVersion, submit] = [filledIn(), version, byId("edit-submit")];
    submit.ariaDisabled = "true";
    const answer = await post(body);
    submit.ariaDisabled = null;
    if (body.confirms && !answer.error) {
      byId("edit").close();
      undo = answer.undo && { zone: body.zone, ...answer.undo };
      byId("done").hidden = false;
      byId("done-text").textContent = `Done: ${answer.summary}. ${answer.warning ?? ""}`;
      byId("undo").hidden = !undo;
    } else if (body.confirms || sentVersion === version) {
      present(answer.effects, answer.fingerprint, answer.error);
      if (answer.summary) byId("edit-title").textContent = answer.summary;
      if (body.confirms && !byId("edit").open) byId("edit").showModal();
    }
    if (body.confirms) show({});
  }

  document.addEventListener("click", ({ target }) => {
    if (target.dataset.edit) open(target.textContent, JSON.parse(target.dataset.edit), true);
    if (target.id === "undo") open("Undo", undo, false);
    if (target.id === "edit-cancel") byId("edit").close();
    if (target.id === "dismiss") byId("done").hidden = true;
  });
  document.addEventListener("input", ({ target }) => target.closest("#edit") && present());
  document.addEventListener("submit", (event) => {
    if (!event.target.closest("#edit")) return;
    event.preventDefault();
    if (!byId("edit-submit").ariaDisabled) send();
  });
})();
