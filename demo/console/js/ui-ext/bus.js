// With one panel, none is ever shown or hidden later.
export default { on() {} };
