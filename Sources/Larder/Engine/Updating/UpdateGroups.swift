/// Lets the updates that queue at a key's gate share one read and one write of what is behind it.
///
/// Their editors run one after another on the same entry, and their steps go down together, as one edit.
struct UpdateGroups: Sendable {
    /// Only updates that came the same way can share a request.
    private struct Line: Hashable {
        let key: AnyKey
        let route: ObjectIdentifier
        let began: Int
    }

    private typealias Updates = Gathering<Line, AnyEditor, AnySteps>

    /// One for each update. Nil has it run again, alone.
    private typealias Outcomes = Batch<Result<AnySteps, any Error>?>

    private let updates = Updates()

    /// How many updates wait behind those at the gates.
    var ridingCount: Int { updates.ridingCount }

    /// Runs `edit` under the key's gate. The editor that it is given never throws.
    func run(
        _ key: AnyKey, _ request: Request, _ editor: @escaping AnyEditor, at gates: KeyGates<AnyKey>,
        _ edit: @escaping @Sendable (@escaping AnyEditor) async throws -> AnySteps
    ) async throws -> AnySteps {
        // An update without a route is a line of its own.
        let alone = Locked(())
        defer { withExtendedLifetime(alone) {} }
        let line = Line(key: key, route: request.route ?? ObjectIdentifier(alone), began: request.began)
        return try await updates.run(editor, in: line) {
            try await gates.runUpdate(key, $0)
        } work: { members in
            let planned = Locked(Outcomes())
            do {
                let stored = try await edit { current in
                    let plan = Self.plan(members, from: current)
                    _ = planned.withLock { exchange(&$0, with: plan) }
                    return Batch(of: plan.lazy.flatMap { (try? $0?.get()) ?? Steps() })
                }
                return Self.share(stored, among: planned.withLock { $0 })
            } catch let error as StorageError where members.count > 1 && Self.refusesValue(error) {
                return members.map { _ in nil }
            } catch {
                return members.map { _ in .failure(error) }
            }
        }
    }

    private static func plan(_ members: Batch<Updates.Member>, from start: AnyEntry?) -> Outcomes {
        var (current, wasRemoved) = (start, false)
        return members.map { member in
            // Only the layers beneath know what shows after a removal: a default, an origin's value or nothing.
            guard !wasRemoved else { return nil }
            return Result {
                guard !member.hasLeft else { throw CancellationError() }
                let steps = try member.item(current)
                if let last = steps.last {
                    (current, wasRemoved) = (last, last == nil)
                    current?.provenance = .stored
                }
                return steps
            }
        }
    }

    /// Gives each update its own steps. From the first whose steps were not stored, they must run again.
    private static func share(_ stored: AnySteps, among plan: Outcomes) -> Outcomes {
        var rest = stored[...]
        var isCutOff = false
        return plan.map { planned in
            let count = (try? planned?.get())?.count ?? 0
            isCutOff = isCutOff || (count > 0 && rest.isEmpty)
            defer { rest = rest.dropFirst(count) }
            return isCutOff ? nil : planned?.map { _ in Batch(of: rest.prefix(count)) }
        }
    }

    /// Whether nothing was written because of what the value is, which may be one update's doing.
    private static func refusesValue(_ error: StorageError) -> Bool {
        [.limitExceeded, .unencodable, .invalidArgument].contains(error.code) && !error.isOutcomeUnknown
    }
}
