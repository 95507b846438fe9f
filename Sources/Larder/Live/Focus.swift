/// A part of a ``LiveValue`` that does not name the type of the whole. Lenses and action stores are faces over it.
///
/// It registers nothing until it is observed, so making one and dropping it costs the root nothing.
package struct Focus<Value: Sendable>: Sendable {
    package typealias Handler = @Sendable (Commit<Shown<Value>>) -> Void
    /// It may run more than once.
    package typealias Change = @Sendable (Shown<Value>) throws -> Edit<Value>

    package let root: any LiveRoot
    package let current: @Sendable () -> Shown<Value>
    /// The value while nothing is stored.
    package let defaultValue: @Sendable () -> Value
    /// Calls the handler with each commit of the root after the returned start.
    package let observe: @Sendable (@escaping Handler) -> (start: Shown<Value>, registration: Registration)
    /// Changes the value atomically, and returns the result.
    package let edit: @Sendable (WriteOptions, @escaping Change) async throws -> Shown<Value>

    /// A focus that shows this one through `transform`, and leaves writing to `edit`.
    private func derived<Other>(
        _ transform: @escaping @Sendable (Shown<Value>) -> Shown<Other>,
        edit: @escaping @Sendable (WriteOptions, @escaping Focus<Other>.Change) async throws -> Shown<Other>
    ) -> Focus<Other> {
        Focus<Other>(
            root: root, current: { transform(current()) },
            defaultValue: { transform(Shown(value: defaultValue(), isStored: false)).value },
            observe: { handler in
                let (start, registration) = observe { handler($0.map(transform)) }
                return (transform(start), registration)
            }, edit: edit)
    }

    /// A value that is computed from this one, and cannot be written.
    package func map<Other: Sendable>(_ transform: @escaping @Sendable (Value) -> Other) -> Focus<Other> {
        derived({ $0.map(transform) }, edit: { _, _ in throw StorageError(.unsupported, layer: root.info.tierName) })
    }

    /// The part that `step` leads to. Writing it stores the whole, even if that was only a default.
    package func part<Part>(_ step: FocusStep<Value, Part>) -> Focus<Part> {
        let narrow: @Sendable (Shown<Value>) -> Shown<Part> = { $0.map(step.get) }
        return derived(narrow) { options, change in
            var options = options
            options.isBlind = false
            let result = try await edit(options) { shown in
                var whole = shown.value
                let part = narrow(shown)
                switch try change(part) {
                case .keep:
                    return .keep
                case .set(let value):
                    try step.set(&whole, value)
                case .remove:
                    guard !isNil(part.value), part.isStored || step.absent != nil else { return .keep }
                    try step.set(&whole, step.absent ?? step.get(defaultValue()))
                }
                return .set(whole)
            }
            return narrow(result)
        }
    }

    /// Shows a default in place of nil: the one from further up if there is one, and otherwise `fallback`.
    package func unwrapped<Wrapped: Sendable>(default fallback: Wrapped) -> Focus<Wrapped> where Value == Wrapped? {
        let unwrap: @Sendable (Shown<Wrapped?>) -> Shown<Wrapped> = {
            Shown(value: $0.value ?? defaultValue() ?? fallback, isStored: $0.isStored && $0.value != nil)
        }
        return derived(unwrap) { options, change in
            let result = try await edit(options) { shown in
                switch try change(unwrap(shown)) {
                case .keep: return .keep
                case .set(let value): return .set(.some(value))
                case .remove: return .remove
                }
            }
            return unwrap(result)
        }
    }
}

extension LiveValue {
    /// Loads the value of a single-key layer, and returns the focus on all of it.
    package static func focus(loading layer: any Layer<SingleKey, Value>) async throws -> Focus<Value?> {
        let live = LiveValue(layer)
        try await live.load()
        return Focus<Value?>(
            root: live, current: { shown(live.snapshot.entry) }, defaultValue: { nil },
            observe: { handler in
                let (start, registration) = live.observe { commit in handler(commit.map { shown($0.entry) }) }
                return (shown(start.entry), registration)
            },
            edit: { options, change in shown(try await live.change(options, change)) })
    }

    private static func shown(_ entry: Entry<Value>?) -> Shown<Value?> {
        Shown(value: entry?.value, isStored: entry?.isMadeUp == false)
    }

    private func change(_ options: WriteOptions, _ change: @escaping Focus<Value?>.Change) async throws -> Entry<Value>?
    {
        let editor: Editor<Value> = { current in
            switch try change(Self.shown(current)) {
            case .keep: Steps()
            case .set(let value): Steps(value.map { current?.holding($0) ?? Entry($0) })
            case .remove: Steps(nil)
            }
        }
        if options.isBlind {
            if let step = try editor(nil).first { return try await set(step?.value, options) }
        } else if let stored = try await edit(options, editor).first {
            return stored
        }
        // Nothing was written. Another process may have done the same already, and the caller expects to see that.
        try await reload()
        return snapshot.entry
    }
}
