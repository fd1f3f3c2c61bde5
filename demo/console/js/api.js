// What a panel uses of the console's API client.
export default {
  hasCapability: () => true,
  applyAuth: async (headers) => headers,
  async requestHost(path, options) {
    const response = await fetch(path, options);
    const body = await response.json();
    if (!response.ok) throw new Error(body.detail);
    return body;
  },
};
