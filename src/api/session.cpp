#include "api/session.hpp"

#include "platform/log.hpp"

namespace oneside {

void Session::init(const char* call, const std::function<std::unique_ptr<Job>()>& make) noexcept {
  const std::lock_guard lock(mutex_);
  try {
    fill_standard_streams();
    if (depth_++ == 0) job_ = make().release();
  } catch (const std::exception& error) {
    if (!CallHooks::take_error()) abort_on_error(nullptr, call, error);
    depth_ = 0;
  }
}

void Session::finalize(const char* call,
                       const std::function<void(Job&)>& before_destroying) noexcept {
  // An exit handler that finalizes runs in a forked child too.
  if (job_ != nullptr && job_->inherited()) return;
  const std::lock_guard lock(mutex_);
  if (depth_ == 0 || --depth_ > 0) return;
  run(call, [&](Job& job) {
    job.finish(call);
    before_destroying(job);
  });
  last_place_ = {job_->my_pe(), job_->n_pes()};
  delete std::exchange(job_, nullptr);
}

void Session::fail_outside_job() const {
  fail(Errc::invalid_argument, "called {}; call {} first",
       last_place_ ? "after finalize" : "before init", init_name_);
}

void Session::hand_over_or_end(const char* call, const std::exception& error) const {
  const auto* const ours = dynamic_cast<const Error*>(&error);
  const bool job_is_over = ours != nullptr && ours->code() == Errc::peer_lost;
  if (job_is_over || !CallHooks::take_error()) abort_on_error(job_, call, error);
}

void Session::say_or_rethrow(const char* call, const Error& error) const {
  if (error.code() == Errc::peer_lost || CallHooks::current() != nullptr) throw error;
  say(fmt::format("PE {}: {}: {}", job_->my_pe(), call, error.what()));
}

}  // namespace oneside
