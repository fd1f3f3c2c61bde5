// What a panel uses of the console's API client.
export default {
  hasCapability: () => true,
  applyAuth: async (headers) => headers,
  async requestHost(path, options) {
    const response = await fetch(path, options);
    if (response.ok) return response.json();
    const { status } = response;
    const body = await response.json().catch(() => null);
    throw Object.assign(new Error(body?.detail ?? `HTTP ${status}`), { status, body });
  },
};
