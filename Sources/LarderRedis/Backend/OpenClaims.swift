import Foundation
import Larder

/// The claims that this node has on the server, or is making.
final class OpenClaims: Sendable {
    struct Claim {
        enum Stage { case staking, staked, failed }

        let detector: ChangeDetector
        var stage = Stage.staking
    }

    private struct State {
        /// By key, then by token.
        var claims: [String: [String: Claim]] = [:]
        var count: UInt64 = 0
    }

    /// What all tokens of this node start with, so that it never waits for its own lease.
    let node = UUID().uuidString + "/"
    private let state = Locked(State())

    /// Returns the new claim's token.
    func open(_ key: String, _ detector: ChangeDetector) -> String {
        state.withLock { state in
            state.count += 1
            let token = node + String(state.count)
            state.claims[key, default: [:]][token] = Claim(detector: detector)
            return token
        }
    }

    func noteStaked(_ token: String, ofKey key: String) { state.withLock { $0.claims[key]?[token]?.stage = .staked } }

    func noteFailed(_ token: String, ofKey key: String) { state.withLock { $0.claims[key]?[token]?.stage = .failed } }

    func isStaked(_ token: String, ofKey key: String) -> Bool { claims(ofKey: key)[token]?.stage == .staked }

    func claims(ofKey key: String) -> [String: Claim] { state.withLock { $0.claims[key] ?? [:] } }

    /// Returns whether the claim was still open.
    @discardableResult
    func close(_ token: String, ofKey key: String) -> Bool {
        let closed = state.withLock { state in
            defer { if state.claims[key]?.isEmpty == true { state.claims[key] = nil } }
            return state.claims[key]?.removeValue(forKey: token)
        }
        return closed != nil
    }
}
