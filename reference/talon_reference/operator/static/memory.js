// An object that outlives a reload, kept apart for each login. `storage` names the browser's store.
// Where the browser refuses to store anything, it lasts as long as the page.
export function memory(storage, name, caller) {
  const key = JSON.stringify(["talon", name, caller.tenant_id, caller.principal_id]);
  let unstored = null;
  return {
    read() {
      try {
        return unstored ?? JSON.parse(window[storage].getItem(key)) ?? {};
      } catch {
        return {};
      }
    },
    write(value) {
      try {
        window[storage].setItem(key, JSON.stringify(value));
      } catch {
        unstored = value;
      }
    },
  };
}
